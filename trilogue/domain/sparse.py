"""Replies whose optional fields are absent on the wire, where others' are null."""

import attrs


@attrs.frozen
class Sparse:
    pass


def on_the_wire(reply: object) -> object:
    if not isinstance(reply, Sparse):
        return reply
    return attrs.asdict(
        reply, filter=lambda field, value: value is not None or field.default is not None
    )
