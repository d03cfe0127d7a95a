-- The columns are the fields of domain.free_sessions.FreeSession.
CREATE TABLE free_sessions (
    id          TEXT NOT NULL UNIQUE,
    scope       INTEGER PRIMARY KEY,
    parent      TEXT,
    depth       INTEGER NOT NULL,
    label       TEXT NOT NULL,
    spawn       TEXT NOT NULL,              -- JSON
    started_at  REAL NOT NULL,
    ended_at    REAL
) STRICT;
CREATE INDEX free_sessions_by_parent ON free_sessions (parent);
