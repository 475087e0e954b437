-- Asterisk has not pinged the contact yet, as after its restart, so `reachable` is a guess.
ALTER TABLE pbx_phones ADD COLUMN is_pending boolean NOT NULL DEFAULT false;

-- When a node's rows of pbx_phones last changed. A node without a row has not listed them yet.
CREATE TABLE pbx_phone_updates (
    node text PRIMARY KEY REFERENCES pbx_nodes ON DELETE CASCADE,
    at timestamptz NOT NULL
);

-- NULL means unknown, and also that the trunk does not register.
CREATE TABLE pbx_trunks (
    node text NOT NULL REFERENCES pbx_nodes ON DELETE CASCADE,
    trunk uuid NOT NULL,
    is_registered boolean,
    is_reachable boolean,
    has_answered_ping boolean NOT NULL,
    PRIMARY KEY (node, trunk)
);

-- Emergency calls that have no alert yet.
CREATE TABLE pbx_emergency_calls (
    node text NOT NULL,
    call_id text NOT NULL,
    at timestamptz NOT NULL,
    username text NOT NULL,
    dialled text NOT NULL,
    PRIMARY KEY (node, call_id)
);

-- The states of each phone and trunk since it was first seen. The open period is its current state.
CREATE TABLE endpoint_periods (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    entity uuid NOT NULL,
    kind text NOT NULL,
    site uuid,
    state text NOT NULL,
    address text NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz
);
CREATE UNIQUE INDEX endpoint_periods_open ON endpoint_periods (kind, entity) WHERE ended_at IS NULL;
CREATE INDEX ON endpoint_periods (kind, site) WHERE ended_at IS NULL AND state <> 'online';
CREATE INDEX ON endpoint_periods (entity, number);

-- When a PBX was observed. Time outside these periods counts as neither up nor down.
CREATE TABLE monitored_periods (
    started_at timestamptz PRIMARY KEY,
    ended_at timestamptz NOT NULL
);
