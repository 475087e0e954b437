-- Calls are facts, not configuration: plain rows, in one partition for each UTC month.
-- Every index here is paid for by each imported row, so there are only those that a search needs.

CREATE TABLE cdr_imports (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    pbx text NOT NULL,
    state text NOT NULL CHECK (state IN ('running', 'done', 'rolled_back')),
    actor text NOT NULL,
    at timestamptz NOT NULL,
    -- The zone in whose months `cdr_tallies` counts this PBX.
    time_zone text NOT NULL,
    first_start timestamptz,
    last_start timestamptz,
    report jsonb,
    -- The change whose note tells of the present state.
    change bigint
);

-- What the source files added to each month, for `cdr reconcile`. A rollback adds negative rows.
CREATE TABLE cdr_tallies (
    import_id integer NOT NULL REFERENCES cdr_imports ON DELETE CASCADE,
    month date NOT NULL,
    rows bigint NOT NULL,
    billed_seconds bigint NOT NULL,
    calls bigint NOT NULL,
    answered bigint NOT NULL,
    missed bigint NOT NULL
);

-- Legs that an import brought but found already stored. They stay if their first import is
-- rolled back.
CREATE TABLE cdr_shared_legs (
    import_id integer NOT NULL REFERENCES cdr_imports ON DELETE CASCADE,
    legs bigint[] NOT NULL
);
ALTER TABLE cdr_shared_legs ALTER legs SET STORAGE EXTERNAL;  -- Compressing ids gains too little.

-- Leg ids are handed out in blocks, which a sequence cannot do atomically.
CREATE TABLE leg_ids (next bigint NOT NULL);
INSERT INTO leg_ids VALUES (1);

-- One row of a CDR file. Read it through the view `legs`.
CREATE TABLE packed_legs (
    id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    duration integer NOT NULL,
    billed_seconds integer NOT NULL,
    -- From the start to the answer, or the whole duration.
    ring_seconds integer NOT NULL,
    -- Null for a live call.
    import_id integer,
    sequence bigint,
    pbx text COLLATE "C" NOT NULL,
    -- What the legs of one call share: linkedid, or the nearest thing that the source has.
    call_key text COLLATE "C" NOT NULL,
    recording text COLLATE "C",
    -- The texts by which no leg is looked up, one on each line. As 13 columns, they make COPY take
    -- nearly twice as long.
    texts text COLLATE "C" NOT NULL,
    device_id uuid,
    group_id uuid,
    queue_id uuid,
    agent_id uuid,
    change bigint
) PARTITION BY RANGE (started_at);

CREATE INDEX ON packed_legs (started_at);

CREATE FUNCTION line_of(texts text, number integer) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN nullif(split_part(texts, chr(10), number), '');

CREATE VIEW legs AS SELECT
    id, started_at, duration, billed_seconds, ring_seconds, import_id, sequence, pbx, call_key,
    line_of(texts, 1) AS uniqueid,
    line_of(texts, 2) AS caller,
    line_of(texts, 3) AS caller_name,
    line_of(texts, 4) AS dialled,
    -- Null unless a person answered.
    line_of(texts, 5) AS answered_by,
    -- answered, no_answer, busy, failed or voicemail, as the PBX saw it.
    line_of(texts, 6) AS disposition,
    -- inbound, outbound or internal.
    line_of(texts, 7) AS direction,
    line_of(texts, 8) AS application,
    line_of(texts, 9) AS channel,
    line_of(texts, 10) AS peer_channel,
    line_of(texts, 11) AS context,
    line_of(texts, 12) AS account,
    line_of(texts, 13) AS userfield,
    recording, device_id, group_id, queue_id, agent_id, change
FROM packed_legs;

-- Derived from its legs, and replaced when one is added. Its id is the lowest of theirs.
CREATE TABLE calls (
    id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    -- Indexed columns come first: building an index unpacks each row only as far as it must.
    dialled text COLLATE "C",
    caller text COLLATE "C",
    answered_by text COLLATE "C",
    device_id uuid,
    group_id uuid,
    queue_id uuid,
    agent_id uuid,
    duration integer NOT NULL,
    wait_seconds integer NOT NULL,
    talk_seconds integer NOT NULL,
    billed_seconds integer NOT NULL,
    legs integer NOT NULL,
    pbx text COLLATE "C" NOT NULL,
    call_key text COLLATE "C" NOT NULL,
    caller_name text,
    direction text COLLATE "C" NOT NULL,
    -- answered (by a person), missed, or unanswered: an outbound call that nobody took.
    outcome text COLLATE "C" NOT NULL,
    change bigint
) PARTITION BY RANGE (started_at);

-- Hardly two entries are alike, so looking for duplicates would only slow the build.
CREATE INDEX ON calls (id) WITH (deduplicate_items = off);
CREATE INDEX ON calls (started_at, id) WITH (deduplicate_items = off);
-- Numbers sort a third faster by their hashes. A query must compare both.
CREATE INDEX ON calls (hashtext(caller), started_at) WITH (deduplicate_items = off);
CREATE INDEX ON calls (hashtext(dialled), started_at) WITH (deduplicate_items = off);
CREATE INDEX ON calls (hashtext(answered_by), started_at) WITH (deduplicate_items = off)
    WHERE answered_by IS DISTINCT FROM dialled AND answered_by IS NOT NULL;
CREATE INDEX ON calls (device_id, started_at) WHERE device_id IS NOT NULL;
CREATE INDEX ON calls (group_id, started_at) WHERE group_id IS NOT NULL;
CREATE INDEX ON calls (queue_id, started_at) WHERE queue_id IS NOT NULL;
CREATE INDEX ON calls (agent_id, started_at) WHERE agent_id IS NOT NULL;

-- Calls counted by the quarter hour, UTC hour and UTC day in which they began. Every zone's hours
-- and days are made of whole quarter hours, so these rows hold whatever the site's zone becomes.
CREATE TABLE call_totals (
    -- Every call counts under its pbx, and a live one also under its group, queue and agent.
    facet text COLLATE "C" NOT NULL,
    minutes smallint NOT NULL CHECK (minutes IN (15, 60, 1440)),
    at timestamptz NOT NULL,
    -- The PBX's name, or the object's id.
    member text COLLATE "C" NOT NULL,
    calls integer NOT NULL,
    answered integer NOT NULL,
    missed integer NOT NULL,
    -- Calls that are not outbound: all, and those that a person answered within 20 seconds.
    offered integer NOT NULL,
    answered_promptly integer NOT NULL,
    wait_seconds integer NOT NULL,
    talk_seconds integer NOT NULL,
    billed_seconds integer NOT NULL,
    PRIMARY KEY (facet, minutes, at, member)
);
