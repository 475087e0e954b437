-- The log, in the shape that the eventsourcing library expects.
CREATE TYPE stored_event_uuid AS (
    originator_id uuid, originator_version bigint, topic text, state bytea
);

CREATE TABLE switchbook_events (
    originator_id uuid NOT NULL,
    originator_version bigint NOT NULL,
    topic text NOT NULL,
    state bytea NOT NULL,
    notification_id bigserial UNIQUE,
    -- Lets a process check that its head is still there without fetching the event.
    digest bytea GENERATED ALWAYS AS (
        CASE WHEN originator_id = '1ed9e400-0000-4000-8000-000000000001' THEN sha256(state) END
    ) STORED,
    PRIMARY KEY (originator_id, originator_version)
);

-- The library saves through this in one round trip. Its own version takes no lock, and without
-- one, notification ids are not in commit order and a follower can skip an event.
CREATE FUNCTION es_insert_events_uuid(events stored_event_uuid[]) RETURNS SETOF bigint
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    LOCK TABLE switchbook_events IN EXCLUSIVE MODE;
    NOTIFY switchbook_events;
    RETURN QUERY
    INSERT INTO switchbook_events (originator_id, originator_version, topic, state)
    SELECT originator_id, originator_version, topic, state FROM unnest(events)
    RETURNING notification_id;
END $$;

-- The library accepts gaps in versions. After a failover that lost the log's tail, that would
-- let a writer build on changes that no longer exist.
CREATE FUNCTION require_previous_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM switchbook_events
        WHERE originator_id = NEW.originator_id
          AND originator_version = NEW.originator_version - 1
          -- Not read as JSON: PostgreSQL refuses any that holds an escaped NUL.
          AND position(('],"previous":"' || encode(digest, 'hex'))::bytea IN NEW.state) > 0
    ) THEN
        RAISE unique_violation USING MESSAGE = 'this change does not follow the last one';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER chained BEFORE INSERT ON switchbook_events FOR EACH ROW
WHEN (NEW.originator_id = '1ed9e400-0000-4000-8000-000000000001' AND NEW.originator_version > 1)
EXECUTE FUNCTION require_previous_change();

CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON switchbook_events
EXECUTE FUNCTION refuse_rewrite();

-- Encrypted with a key that the database never sees. Events refer to these rows.
CREATE TABLE secrets (
    id uuid PRIMARY KEY,
    sealed bytea NOT NULL,
    serial bigserial UNIQUE
);

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON secrets
EXECUTE FUNCTION refuse_rewrite();

-- One disposable copy of the configuration, so that a start need not replay the log.
CREATE TABLE snapshot (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    format text NOT NULL,
    state bytea NOT NULL
);

-- How far each projection has followed the log.
CREATE TABLE projection_positions (
    name text PRIMARY KEY,
    position bigint NOT NULL
);

-- Which key this store was made with, so that a wrong or missing one is noticed at the start.
CREATE TABLE identity (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    public_key bytea NOT NULL
);
