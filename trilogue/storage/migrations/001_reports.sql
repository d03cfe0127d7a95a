-- Failures that a platform reported by message id, before the send under way had learnt its id.
CREATE TABLE early_failures (
    scope      INTEGER NOT NULL,
    message_id TEXT NOT NULL,
    reason     TEXT NOT NULL,
    PRIMARY KEY (scope, message_id)
) STRICT, WITHOUT ROWID;
