-- Messages between sessions. None is ever deleted.
CREATE TABLE mail (
    seq         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    recipient   TEXT NOT NULL,
    sender      TEXT,                       -- NULL for a person
    relation    TEXT NOT NULL,
    kind        TEXT NOT NULL,
    correlation TEXT NOT NULL,
    state       TEXT NOT NULL,              -- see mail.State
    prompt      INTEGER,                    -- its place in `prompts`, while it is queued
    delivered   TEXT,                       -- JSON
    acked_at    REAL,
    record      TEXT NOT NULL               -- Mail as it was sent, as JSON
) STRICT;
CREATE INDEX mail_by_state ON mail (recipient, state, sender);
CREATE INDEX mail_by_recipient ON mail (recipient, acked_at);

-- Sessions that have been told what the message tags mean.
CREATE TABLE briefed_sessions (session TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- In how many of its turns a session has given work to another, within the hour from `since`.
CREATE TABLE waking_turns (
    session     TEXT PRIMARY KEY,
    latest      INTEGER NOT NULL,           -- the log position at which that turn began
    turns       INTEGER NOT NULL,
    since       REAL NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX prompts_by_urgency ON prompts (scope, urgency);
