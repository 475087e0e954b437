-- The history and plan projections. Every table here can be emptied and rebuilt from the log.
CREATE TABLE history_changes (
    number bigint PRIMARY KEY,
    at timestamptz NOT NULL,
    run bigint NOT NULL,
    conversation uuid,
    revertible boolean NOT NULL,
    reverts bigint[] NOT NULL,
    edit_count integer NOT NULL,
    heading text NOT NULL
);

CREATE INDEX ON history_changes (conversation, number) WHERE conversation IS NOT NULL;

CREATE TABLE history_edits (
    change bigint NOT NULL,
    place integer NOT NULL,
    object uuid NOT NULL,
    edit text NOT NULL,
    PRIMARY KEY (change, place)
);

-- An object after each of its edits, and the change that set each field. The past is looked up
-- here, never replayed.
CREATE TABLE history_versions (
    object uuid NOT NULL,
    change bigint NOT NULL,
    place integer NOT NULL,
    version text NOT NULL,
    PRIMARY KEY (object, change)
);

-- A run is changes that every filter but time treats alike, and whose times never go backwards.
-- There are few runs, and the size of any stretch of one is a difference of two ranks, so a
-- filtered total takes no counting. A run is named by its first change.
CREATE TABLE history_runs (
    run bigint PRIMARY KEY,
    source text NOT NULL,
    model text,
    actor text NOT NULL,
    risk smallint NOT NULL,
    last_at timestamptz NOT NULL
);

-- A change is ranked within its run under the nil id, and again under each object that it edits.
CREATE TABLE history_ranks (
    object uuid NOT NULL,
    run bigint NOT NULL,
    number bigint NOT NULL,
    at timestamptz NOT NULL,
    rank bigint NOT NULL,
    PRIMARY KEY (object, run, number)
);

CREATE INDEX ON history_ranks (object, run, at, number);

CREATE TABLE history_trials (
    change bigint PRIMARY KEY,
    until timestamptz NOT NULL,
    state text NOT NULL,
    ended_by bigint
);

CREATE INDEX ON history_trials (state, change);

-- `digest` is over the plan's stored events, so that an edit of one that no change lists shows.
CREATE TABLE history_plans (
    position bigint PRIMARY KEY,
    id uuid NOT NULL UNIQUE,
    drafted_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    actor text NOT NULL,
    owner text NOT NULL,
    source text NOT NULL,
    model text,
    conversation uuid,
    risk smallint NOT NULL,
    objects uuid[] NOT NULL,
    outline text NOT NULL,
    ended text,
    ending text,
    digest text NOT NULL
);

CREATE INDEX ON history_plans (expires_at) WHERE ended IS NULL;
CREATE INDEX ON history_plans (conversation) WHERE conversation IS NOT NULL;
