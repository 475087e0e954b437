CREATE TABLE backup_status (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- The last successful backup or, before the first, the time of this migration.
    counted_from timestamptz NOT NULL,
    has_succeeded boolean NOT NULL
);
INSERT INTO backup_status VALUES (true, now(), false);

CREATE TABLE backup_failures (
    node text NOT NULL,
    form text NOT NULL CHECK (form IN ('file', 'directory')),
    failed_at timestamptz NOT NULL,
    error json NOT NULL,
    PRIMARY KEY (node, form)
);

-- An unmounted share looks like an empty directory. This table tells the two apart.
CREATE TABLE backup_directories (
    node text NOT NULL,
    path text NOT NULL,
    repository uuid NOT NULL,
    PRIMARY KEY (node, path)
);
