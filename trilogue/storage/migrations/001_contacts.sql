-- In bindings and asks, `conversation` may also be the id of the person whose direct chat it is.

CREATE TABLE bindings (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    account      TEXT NOT NULL,
    conversation TEXT NOT NULL,
    sender       TEXT NOT NULL,             -- empty for anyone in the conversation
    source       TEXT NOT NULL,             -- as the caller wrote it, like contact_ref
    contact_ref  TEXT NOT NULL,
    session      TEXT NOT NULL,
    provider     TEXT NOT NULL,
    by_operator  INTEGER NOT NULL,
    created_at   REAL NOT NULL,
    seen_at      REAL NOT NULL,
    expires_at   REAL,
    request_id   TEXT,                      -- of the transmission that made it
    UNIQUE (account, conversation, sender)
) STRICT;
CREATE INDEX bindings_by_expiry ON bindings (account, expires_at) WHERE expires_at IS NOT NULL;

-- Where a person last wrote from, on platforms whose direct chats have ids of their own.
CREATE TABLE direct_chats (
    account      TEXT NOT NULL,
    person       TEXT NOT NULL,
    conversation TEXT NOT NULL,
    PRIMARY KEY (account, person)
) STRICT, WITHOUT ROWID;
CREATE INDEX direct_chats_by_conversation ON direct_chats (account, conversation);

CREATE TABLE owners (
    account      TEXT NOT NULL,
    person       TEXT NOT NULL,
    name         TEXT NOT NULL,
    paired_at    REAL NOT NULL,
    UNIQUE (account, person)
) STRICT;

CREATE TABLE pairings (
    id           TEXT PRIMARY KEY,
    account      TEXT NOT NULL,
    hash         BLOB UNIQUE,               -- of the code, for as long as it can be used
    expires_at   REAL NOT NULL,
    person       TEXT                       -- who used it
) STRICT;

CREATE TABLE watched (account TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE transmissions (
    reply        INTEGER PRIMARY KEY,       -- its row in the outbox
    request_id   TEXT NOT NULL UNIQUE,
    account      TEXT NOT NULL,
    conversation TEXT NOT NULL,
    record       TEXT NOT NULL              -- Transmission, as JSON
) STRICT;
CREATE INDEX transmissions_by_chat ON transmissions (account, conversation);

CREATE TABLE transmitted_parts (
    message_id   TEXT NOT NULL,             -- the platform's
    reply        INTEGER NOT NULL,
    PRIMARY KEY (message_id, reply)
) STRICT, WITHOUT ROWID;

CREATE TABLE asks (
    id           TEXT NOT NULL UNIQUE,
    reply        INTEGER PRIMARY KEY,       -- the question's row in the outbox
    account      TEXT NOT NULL,
    conversation TEXT NOT NULL,
    sender       TEXT NOT NULL,
    number       INTEGER NOT NULL,
    expires_at   REAL NOT NULL,
    status       TEXT NOT NULL DEFAULT 'pending',
    answer       TEXT,
    answered_by  TEXT
) STRICT;
CREATE INDEX asks_by_number ON asks (account, conversation, number);
CREATE INDEX asks_pending ON asks (account, conversation) WHERE status = 'pending';

-- Messages for a session or an ask, which cannot go there yet.
CREATE TABLE parked (
    scope        INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    cause        TEXT NOT NULL,             -- storage.parked.Cause
    target       INTEGER,                   -- in a flood: the scope of its session
    entry        TEXT,                      -- and the UserMessage for it, as JSON
    due_at       REAL,                      -- when a held one is flagged, until it has been
    PRIMARY KEY (scope, seq)
) STRICT;
CREATE INDEX parked_by_time ON parked (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX parked_by_cause ON parked (scope, cause, target, seq);
