CREATE TABLE conversations (
    id uuid PRIMARY KEY,
    owner text NOT NULL,
    owner_name text NOT NULL,
    model text NOT NULL,
    mode text NOT NULL,
    title text NOT NULL DEFAULT '',
    turn_count integer NOT NULL DEFAULT 0,
    started_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    memory json NOT NULL DEFAULT '{}',
    serial bigserial UNIQUE
);

CREATE INDEX ON conversations (owner, serial);

CREATE TABLE conversation_turns (
    conversation uuid NOT NULL REFERENCES conversations,
    number integer NOT NULL,
    turn json NOT NULL,
    -- The turn as the model saw it. Direct commands and failed turns have none.
    contents json,
    PRIMARY KEY (conversation, number)
);

-- A row while a message is being answered, so that every process sees the progress.
CREATE UNLOGGED TABLE conversation_work (
    conversation uuid PRIMARY KEY,
    owner text NOT NULL,
    until timestamptz NOT NULL,
    progress json
);

CREATE TABLE assistant_usage (
    conversation uuid NOT NULL,
    at timestamptz NOT NULL,
    owner text NOT NULL,
    owner_name text NOT NULL,
    model text NOT NULL,
    prompt_version text NOT NULL,
    failed boolean NOT NULL,
    requests integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    milliseconds integer NOT NULL,
    PRIMARY KEY (conversation, at)
);

CREATE INDEX ON assistant_usage (owner, at);
CREATE INDEX ON assistant_usage (at);
