CREATE TABLE sign_ins (
    id uuid PRIMARY KEY,
    cookie_hash bytea NOT NULL UNIQUE,
    account uuid NOT NULL,
    account_revision bigint NOT NULL,
    expires_at timestamptz NOT NULL
);

-- Names are hashed because people type passwords into the name field.
CREATE TABLE sign_in_attempts (
    address text NOT NULL,
    name_hash bytea NOT NULL,
    at timestamptz NOT NULL
);

CREATE INDEX ON sign_in_attempts (address);
