-- How far each Asterisk has followed the log. A node's follower holds an advisory lock on its id.
CREATE TABLE pbx_nodes (
    id integer GENERATED ALWAYS AS IDENTITY UNIQUE,
    name text PRIMARY KEY,
    -- The folder that its follower last wrote to.
    folder text,
    -- NULL while there is no PBX to wait for.
    live_change bigint,
    live_at timestamptz,
    connected boolean NOT NULL DEFAULT false,
    ever_connected boolean NOT NULL DEFAULT false,
    -- Why the node is not following now, and the last such reason even if it has recovered.
    error jsonb,
    last_error jsonb,
    last_error_at timestamptz
);

-- From this moment every node had every change up to this one.
CREATE TABLE pbx_live (
    through bigint PRIMARY KEY,
    at timestamptz NOT NULL
);

CREATE TABLE pbx_drift (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    node text NOT NULL REFERENCES pbx_nodes ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT now(),
    finding jsonb NOT NULL
);

-- What each PBX last showed of itself, for the servers that cannot ask it.
CREATE TABLE pbx_phones (
    node text NOT NULL REFERENCES pbx_nodes ON DELETE CASCADE,
    username text NOT NULL,
    address text NOT NULL,
    user_agent text NOT NULL,
    reachable boolean NOT NULL,
    PRIMARY KEY (node, username)
);

CREATE TABLE pbx_queues (
    node text PRIMARY KEY REFERENCES pbx_nodes ON DELETE CASCADE,
    activity jsonb NOT NULL
);

-- Supervisors' toggles that a node has yet to carry out.
CREATE TABLE pbx_pause_requests (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    node text NOT NULL REFERENCES pbx_nodes ON DELETE CASCADE,
    username text NOT NULL,
    paused boolean NOT NULL
);
