"""The writes that make up Trilogue's promises. Each applies the domain's rules to rows.

A function that takes a `Scope` changes it and leaves the saving to its caller. One that takes an
id or a name is a whole write, to be given to `Store.write`.

A conversation's own writes are here. The subpackages have those of the setup, of free sessions and
of the transmitter.
"""
