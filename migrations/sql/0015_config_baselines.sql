-- The last change at which a configuration file matched the objects of a kind without a commit:
-- it was exported, or applied with nothing to change. `export` is empty for a hand-written file.
CREATE TABLE config_baselines (
    export text NOT NULL,
    kind text NOT NULL,
    is_applied boolean NOT NULL,
    change bigint NOT NULL,
    PRIMARY KEY (export, kind, is_applied)
);
