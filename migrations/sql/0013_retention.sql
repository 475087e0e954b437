-- The baseline against which a purge is judged ordinary. Empty until an admin confirms a purge.
CREATE TABLE retention_baseline (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    retention_days bigint NOT NULL,
    -- The cutoff of the latest purge that was confirmed or ordinary.
    cutoff timestamptz NOT NULL,
    -- Advances with the monotonic clock of running servers, and is never ahead of the wall clock.
    verified_time timestamptz NOT NULL,
    -- Calls before the cutoff that an admin has confirmed and that are not purged yet.
    confirmed_call_count bigint NOT NULL,
    -- Recordings before the cutoff with an id up to this one may be purged by their host.
    max_recording_id bigint NOT NULL
);

-- The purge that each node would run if an admin confirmed it.
CREATE TABLE pending_purges (
    node text PRIMARY KEY,
    -- Replaced whenever retention_days, cutoff or a count changes.
    id uuid NOT NULL,
    reason text NOT NULL,
    retention_days bigint NOT NULL,
    cutoff timestamptz NOT NULL,
    call_count bigint NOT NULL,
    recording_count bigint NOT NULL,
    total_call_count bigint NOT NULL,
    -- The node's wall clock at its latest check, and the database's.
    node_time timestamptz NOT NULL,
    refreshed_at timestamptz NOT NULL DEFAULT now()
);
