-- The last change that the webhook's receiver has accepted.
CREATE TABLE webhook_position (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    change bigint NOT NULL,
    position bigint NOT NULL
);

-- Each PBX that the receiver has been told is behind, and has not yet been told has caught up.
CREATE TABLE webhook_alerts (
    node text PRIMARY KEY REFERENCES pbx_nodes ON DELETE CASCADE,
    live_change bigint NOT NULL
);

-- A histogram of the time from stored to live. It is kept here because a follower that runs
-- alone has no port to be scraped on. `bucket` counts waits of up to 2 ^ bucket seconds.
CREATE TABLE live_latency (
    node text NOT NULL,
    bucket integer NOT NULL,
    count bigint NOT NULL,
    seconds double precision NOT NULL,
    PRIMARY KEY (node, bucket)
);

-- When several changes go live together, the one that waited longest is counted.
CREATE FUNCTION count_live_latency() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO live_latency AS so_far
    SELECT NEW.name, ceil(ln(waited) / ln(2)), 1, waited
    FROM switchbook_events,
         CAST(convert_from(state, 'UTF8')::json #>> '{heading,at}' AS timestamptz) AS stored_at,
         greatest(date_part('epoch', clock_timestamp() - stored_at), 0.001) AS waited
    WHERE originator_id = '1ed9e400-0000-4000-8000-000000000001'
      AND originator_version = OLD.live_change + 1
    ON CONFLICT (node, bucket) DO UPDATE
    SET count = so_far.count + 1, seconds = so_far.seconds + excluded.seconds;
    RETURN NULL;
END $$;

CREATE TRIGGER timed AFTER UPDATE OF live_change ON pbx_nodes FOR EACH ROW
WHEN (OLD.live_change > 0 AND NEW.live_change > OLD.live_change)
EXECUTE FUNCTION count_live_latency();
