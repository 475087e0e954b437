-- Recent failed SIP authentications. `username` is empty unless it is a phone's.
CREATE TABLE sip_auth_failures (
    username text NOT NULL,
    address text NOT NULL,
    minute timestamptz NOT NULL,
    country text,
    failure_count integer NOT NULL,
    PRIMARY KEY (username, address, minute)
);

-- The last successful authentication of a phone from each unexpected country.
CREATE TABLE sip_unusual_sources (
    phone uuid NOT NULL,
    country text NOT NULL,
    credential uuid NOT NULL,
    address text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (phone, country)
);
