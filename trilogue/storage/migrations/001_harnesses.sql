-- The columns after the first are the fields of domain.harnesses.Standing.
CREATE TABLE harness_sessions (
    session     TEXT PRIMARY KEY,
    id          TEXT,
    offered     INTEGER NOT NULL,
    before_last INTEGER NOT NULL,
    briefed     TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A row lasts only while its harness waits.
CREATE TABLE permissions (
    id          TEXT NOT NULL UNIQUE,
    scope       INTEGER NOT NULL,
    session     TEXT NOT NULL,
    request     TEXT NOT NULL,              -- JSON
    answer      TEXT                        -- JSON
) STRICT;
