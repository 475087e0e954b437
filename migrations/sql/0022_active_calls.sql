-- The calls in progress, as each node's follower last saw them.
CREATE TABLE pbx_calls (
    id text PRIMARY KEY,
    node text NOT NULL REFERENCES pbx_nodes ON DELETE CASCADE,
    call jsonb NOT NULL,
    is_hangup_requested boolean NOT NULL DEFAULT false
);
