"""The SQLite store: the batching writer, migrations and all SQL, one module per subject."""
