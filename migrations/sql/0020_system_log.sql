CREATE TABLE system_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    node text NOT NULL,
    source text NOT NULL,
    level text NOT NULL,
    -- The Python logger, or Asterisk's source file.
    logger text NOT NULL,
    message text NOT NULL
);
CREATE INDEX ON system_log (source, id);

-- How far each host has read Asterisk's log. Whoever holds a row's lock is the one reading.
CREATE TABLE asterisk_log_positions (
    node text PRIMARY KEY,
    -- A checksum of the file's first line, which changes when the file is rotated.
    fingerprint bytea,
    position bigint NOT NULL DEFAULT 0
);
