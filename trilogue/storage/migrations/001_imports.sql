-- Servers added by mcp_import. How to reach each is in the credentials file.
CREATE TABLE imported_servers (
    alias       TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE watchers (
    id          TEXT NOT NULL UNIQUE,
    record      TEXT NOT NULL               -- WatcherRecord, as JSON
) STRICT;

-- Polled messages that have no session yet. Like a cursor, they outlast the watcher.
CREATE TABLE watched_messages (
    scope       INTEGER NOT NULL,
    seq         INTEGER NOT NULL,
    epoch       INTEGER NOT NULL,           -- The scope's. A pause since then revokes it.
    account     TEXT NOT NULL,
    source      TEXT NOT NULL,
    contact     TEXT NOT NULL,
    event       TEXT NOT NULL               -- JSON, as a prompt shows it
) STRICT;
CREATE UNIQUE INDEX watched_messages_by_scope ON watched_messages (account, scope, seq);

-- The sessions that count against a source's limits: those that are recent, or still busy.
CREATE TABLE watched_sessions (
    session     TEXT PRIMARY KEY,
    account     TEXT NOT NULL,
    source      TEXT NOT NULL,
    scope       INTEGER NOT NULL,           -- The contact's
    epoch       INTEGER NOT NULL,
    started_at  REAL NOT NULL
) STRICT, WITHOUT ROWID;
