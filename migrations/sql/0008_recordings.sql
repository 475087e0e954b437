-- The totals of one group, queue or agent, without passing over those of all the others.
CREATE INDEX ON call_totals (member, minutes, at) WHERE facet <> 'pbx';

-- How far each CDR file has been loaded. A file is known by its first line, which outlasts
-- renaming, copying and compressing. Whoever holds a row's lock is the one loading that file.
CREATE TABLE cdr_positions (
    fingerprint bytea PRIMARY KEY,
    position bigint NOT NULL DEFAULT 0,
    -- A checksum of the bytes just before the position, which shows if the file was edited.
    landmark bytea
);

-- A call's id can change when an import is rolled back, so a recording belongs to whichever call
-- has its pbx and call_key and is in progress at its started_at.
CREATE TABLE recordings (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    pbx text COLLATE "C" NOT NULL,
    call_key text COLLATE "C" NOT NULL,
    started_at timestamptz NOT NULL,
    -- The original file's name.
    name text COLLATE "C" NOT NULL,
    -- Under the data folder's recordings/ if there is a checksum, else under the PBX's folder.
    path text COLLATE "C" NOT NULL,
    sha256 bytea,
    -- The host that has the file.
    node text NOT NULL,
    -- False for the empty file that an unanswered call leaves.
    audible boolean NOT NULL,
    UNIQUE (call_key, pbx, path)
);

CREATE INDEX ON recordings (started_at);
CREATE INDEX ON recordings (sha256) WHERE sha256 IS NOT NULL;
