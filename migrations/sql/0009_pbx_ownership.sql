ALTER TABLE pbx_nodes
    -- The PBX holds a configuration that this log does not contain, so nothing is written to it.
    ADD COLUMN adoption_required boolean NOT NULL DEFAULT false,
    -- When the follower last found the PBX to be this store's. On a promoted standby, it shows how
    -- far behind the primary that standby was.
    ADD COLUMN ownership_verified_at timestamptz;
