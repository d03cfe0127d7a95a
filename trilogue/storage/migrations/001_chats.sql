CREATE TABLE accounts (
    name        TEXT PRIMARY KEY,
    record      TEXT NOT NULL,              -- AccountRecord, as JSON
    -- A deleted account leaves its row. Message ids are unique only within one identity, so its
    -- name must never pass to another.
    deleted     INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE echo_actors (
    account     TEXT NOT NULL,
    actor       TEXT NOT NULL,
    PRIMARY KEY (account, actor)
) STRICT, WITHOUT ROWID;

CREATE TABLE moves (
    account     TEXT NOT NULL,
    new         TEXT NOT NULL,              -- a conversation's id, and the one that it had before
    old         TEXT NOT NULL,
    PRIMARY KEY (account, new)
) STRICT, WITHOUT ROWID;

CREATE TABLE endpoints (
    slug        TEXT PRIMARY KEY,
    account     TEXT NOT NULL,
    record      TEXT NOT NULL               -- EndpointRecord, as JSON
) STRICT;

CREATE TABLE routes (
    id          TEXT PRIMARY KEY,
    account     TEXT NOT NULL,
    kind        TEXT NOT NULL,
    target      TEXT NOT NULL,
    record      TEXT NOT NULL,              -- RouteRecord, as JSON
    declared_enabled INTEGER,               -- what the config last said, if it owns the route
    UNIQUE (account, kind, target)
) STRICT;

CREATE TABLE workspaces (
    name        TEXT PRIMARY KEY,
    record      TEXT NOT NULL               -- WorkspaceRecord, as JSON
) STRICT;

CREATE TABLE cursors (
    account     TEXT NOT NULL,
    stream      TEXT NOT NULL,
    cursor      TEXT NOT NULL,
    PRIMARY KEY (account, stream)
) STRICT, WITHOUT ROWID;

-- The columns are the fields of domain.scopes.Scope, which describes them.
CREATE TABLE scopes (
    id                INTEGER PRIMARY KEY,
    account           TEXT NOT NULL,
    conversation      TEXT NOT NULL,
    thread            TEXT NOT NULL,
    kind              TEXT NOT NULL,
    kind_is_known     INTEGER NOT NULL DEFAULT 0,
    last_seq          INTEGER NOT NULL DEFAULT 0,
    epoch             INTEGER NOT NULL DEFAULT 0,
    paused            INTEGER NOT NULL DEFAULT 0,
    paused_until      REAL,
    paused_by         TEXT,
    paused_whole      INTEGER NOT NULL DEFAULT 0,
    waiting           INTEGER NOT NULL DEFAULT 0,
    waiting_from      INTEGER NOT NULL DEFAULT 0,
    waiting_since     REAL NOT NULL DEFAULT 0,
    last_input_at     REAL NOT NULL DEFAULT 0,
    triggered_at      REAL,
    in_album          INTEGER NOT NULL DEFAULT 0,
    mention_seq       INTEGER NOT NULL DEFAULT 0,
    operator_seq      INTEGER NOT NULL DEFAULT 0,
    aside_from        INTEGER NOT NULL DEFAULT 0,
    unattributed_from INTEGER NOT NULL DEFAULT 0,
    owed_since        REAL,
    prompts           INTEGER NOT NULL DEFAULT 0,
    session           TEXT,
    generation        TEXT,
    turns             INTEGER NOT NULL DEFAULT 0,
    turns_since       REAL NOT NULL DEFAULT 0,
    queued            INTEGER NOT NULL DEFAULT 0,
    queued_by_hand    INTEGER NOT NULL DEFAULT 0,
    unapproved        INTEGER NOT NULL DEFAULT 0,
    quiet_until       REAL NOT NULL DEFAULT 0,
    UNIQUE (account, conversation, thread)
) STRICT;
CREATE INDEX scopes_with_work ON scopes (account, id)
    WHERE waiting OR prompts OR queued OR paused_until;

CREATE TABLE messages (
    scope       INTEGER NOT NULL,
    seq         INTEGER NOT NULL,
    id          TEXT NOT NULL,              -- the platform's
    sender_kind TEXT NOT NULL,
    sender_id   TEXT NOT NULL,
    sender_name TEXT NOT NULL,
    text        TEXT NOT NULL,
    occurred_at REAL NOT NULL,
    received_at REAL NOT NULL,
    stage       TEXT NOT NULL,
    mentioned   INTEGER NOT NULL,
    extras      TEXT,                       -- [format, media, quote] as JSON, unless plain text
    session     TEXT,                       -- the one session that it was submitted to
    UNIQUE (scope, seq),
    UNIQUE (scope, id)
) STRICT;

CREATE TABLE customers (
    scope           INTEGER PRIMARY KEY,
    account         TEXT NOT NULL,
    title           TEXT NOT NULL DEFAULT '',
    size            INTEGER,                    -- members, where the platform says
    name            TEXT NOT NULL DEFAULT '',   -- of the counterpart who wrote last
    preview         TEXT NOT NULL DEFAULT '',
    inbound         INTEGER NOT NULL DEFAULT 0, -- how many messages counterparts have written
    heard_at        REAL,                       -- when one of them last did
    last_message_at REAL NOT NULL
) STRICT;
CREATE INDEX customers_by_recency ON customers (account, last_message_at);

CREATE TABLE read_marks (
    scope       INTEGER NOT NULL,
    reader      TEXT NOT NULL,
    inbound     INTEGER NOT NULL,           -- how many of customers.inbound this reader has read
    PRIMARY KEY (scope, reader)
) STRICT, WITHOUT ROWID;

CREATE TABLE flags (
    scope       INTEGER NOT NULL,
    flag        TEXT NOT NULL,
    detail      TEXT NOT NULL,
    raised_at   REAL NOT NULL,
    PRIMARY KEY (scope, flag)
) STRICT, WITHOUT ROWID;

CREATE TABLE prompts (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    scope       INTEGER NOT NULL,
    urgency     TEXT NOT NULL,
    origin      INTEGER,                    -- for a contact's message, its own scope and seq
    origin_seq  INTEGER,
    entry       TEXT NOT NULL               -- UserMessage, as JSON
) STRICT;
CREATE INDEX prompts_by_scope ON prompts (scope);
CREATE INDEX prompts_by_origin ON prompts (origin) WHERE origin IS NOT NULL;

CREATE TABLE generations (
    session      TEXT NOT NULL UNIQUE,
    scope        INTEGER NOT NULL,
    key          TEXT NOT NULL,
    route        TEXT NOT NULL,
    workspace    TEXT NOT NULL,
    preset       TEXT,
    controller   TEXT,
    context_from INTEGER NOT NULL DEFAULT 0     -- the model needs no entry before this position
) STRICT;
CREATE INDEX generations_by_scope ON generations (scope);

CREATE TABLE entries (
    session     TEXT NOT NULL,
    position    INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    at          REAL NOT NULL,
    entry       TEXT NOT NULL,              -- JSON
    UNIQUE (session, position)
) STRICT;

CREATE TABLE open_turns (
    scope       INTEGER NOT NULL,
    session     TEXT NOT NULL,
    start       INTEGER NOT NULL,
    epoch       INTEGER NOT NULL,
    heard       INTEGER NOT NULL,
    PRIMARY KEY (scope, session)
) STRICT, WITHOUT ROWID;

CREATE TABLE outbox (
    id           INTEGER PRIMARY KEY,
    scope        INTEGER NOT NULL,
    request_id   TEXT NOT NULL,
    actor        TEXT NOT NULL,
    text         TEXT NOT NULL,
    parts        TEXT,                      -- JSON, unless the text goes whole
    reply_to     TEXT,
    fence        TEXT,                      -- JSON, unless the operator wrote it
    created_at   REAL NOT NULL,
    state        TEXT NOT NULL,
    reason       TEXT,
    attempts     INTEGER NOT NULL,
    message_ids  TEXT NOT NULL,             -- JSON
    dedup_domain TEXT,
    in_doubt     INTEGER NOT NULL,
    unapproved   INTEGER NOT NULL,
    approval     TEXT,                      -- JSON
    retry_of     TEXT,
    markdown     INTEGER NOT NULL,
    handle       TEXT NOT NULL DEFAULT '',
    UNIQUE (scope, request_id)
) STRICT;
CREATE INDEX outbox_by_scope ON outbox (scope);
CREATE INDEX outbox_unsettled ON outbox (scope) WHERE state = 'pending' OR state = 'dispatching';

-- The files of replies, in pieces.
CREATE TABLE files (
    digest      TEXT NOT NULL,
    piece       INTEGER NOT NULL,
    stored_at   REAL NOT NULL,
    data        BLOB NOT NULL,
    UNIQUE (digest, piece)
) STRICT;
CREATE INDEX files_by_age ON files (stored_at);

CREATE TABLE receipts (
    operation_id TEXT PRIMARY KEY,
    digest       BLOB NOT NULL,
    receipt      TEXT NOT NULL              -- JSON
) STRICT;

CREATE TABLE tokens (
    name        TEXT PRIMARY KEY,
    role        TEXT NOT NULL,
    account     TEXT,
    created_at  REAL NOT NULL,
    hash        BLOB NOT NULL UNIQUE
) STRICT;

CREATE TABLE events (
    position    INTEGER PRIMARY KEY,        -- of the commit's last event
    at          REAL NOT NULL,
    refs        TEXT NOT NULL               -- a list of domain.changes.EventRef, as JSON
) STRICT;

CREATE TABLE notice_positions (
    target      TEXT PRIMARY KEY,
    position    INTEGER NOT NULL,           -- the last event that this target has been told of
    down        TEXT NOT NULL,              -- JSON: the listeners that it was told are down
    unsent      TEXT                        -- JSON: the notice that its webhook has yet to accept
) STRICT;

-- The other columns are the fields of domain.views.Tally.
CREATE TABLE traffic (
    minute         INTEGER NOT NULL,
    account        TEXT NOT NULL,
    received       INTEGER NOT NULL,
    sent_by_agent  INTEGER NOT NULL,
    sent_by_hand   INTEGER NOT NULL,
    answers        INTEGER NOT NULL,
    answer_seconds REAL NOT NULL,
    PRIMARY KEY (minute, account)
) STRICT, WITHOUT ROWID;
