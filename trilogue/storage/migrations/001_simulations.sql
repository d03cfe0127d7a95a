CREATE TABLE simulation_targets (
    workspace   TEXT PRIMARY KEY,
    record      TEXT NOT NULL               -- SimulationTarget, as JSON
) STRICT;

CREATE TABLE simulations (
    scope       INTEGER PRIMARY KEY,        -- its one conversation
    id          TEXT NOT NULL UNIQUE,
    user        TEXT,                       -- the simulated user's session
    state       TEXT NOT NULL,
    is_over     INTEGER NOT NULL,
    injected    INTEGER NOT NULL,           -- messages so far
    record      TEXT NOT NULL               -- Simulation, as JSON
) STRICT;
CREATE INDEX simulations_by_user ON simulations (user) WHERE user IS NOT NULL;
CREATE INDEX simulations_active ON simulations (scope) WHERE NOT is_over;

-- What has been queued for a simulated user, until its simulation stops.
CREATE TABLE simulation_prompts (
    scope       INTEGER NOT NULL,
    key         TEXT NOT NULL,              -- the send's idempotency key
    prompt      INTEGER NOT NULL,
    PRIMARY KEY (scope, key)
) STRICT, WITHOUT ROWID;

-- Each simulation leaves a deleted account behind, which start-up must not have to read past.
CREATE INDEX accounts_to_run ON accounts (name) WHERE NOT deleted;
CREATE INDEX accounts_real ON accounts (deleted, name) WHERE name NOT GLOB '/*';
