-- The bytes that each account or token has stored, or a server has reserved for it, on one UTC day.
CREATE TABLE storage_usage (
    principal uuid PRIMARY KEY,
    day date NOT NULL,
    byte_count bigint NOT NULL
);
