"""The runtime and the actors it supervises: accounts, listeners, scopes and generations."""
