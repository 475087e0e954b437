-- `condition` and `payload` are json, not jsonb, which rejects a NUL in text from the network.
CREATE TABLE alerts (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code text NOT NULL,
    key text NOT NULL,
    condition json NOT NULL,
    since timestamptz NOT NULL,
    raised_at timestamptz,
    absent_since timestamptz,
    cleared_at timestamptz,
    expires_at timestamptz,
    is_flapping boolean NOT NULL DEFAULT false,
    is_announced boolean NOT NULL DEFAULT false,
    acknowledged_at timestamptz,
    acknowledged_by text
);
CREATE UNIQUE INDEX alerts_open ON alerts (code, key) WHERE cleared_at IS NULL;
CREATE INDEX alerts_by_key ON alerts (code, key, raised_at);

CREATE TABLE alert_silences (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code text,
    subject text,
    until timestamptz NOT NULL,
    created_by text NOT NULL,
    reason text NOT NULL
);

CREATE TABLE notifications (
    id uuid PRIMARY KEY,
    at timestamptz NOT NULL,
    ordering_key text NOT NULL,
    alert bigint,
    payload json NOT NULL
);

-- `id` is "webhook", or the hash of an Apprise URL without its secrets.
CREATE TABLE notification_destinations (
    id text PRIMARY KEY,
    name text NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    leased_by uuid,
    leased_until timestamptz,
    error json
);

-- The outbox. A row is deleted once its destination has accepted the notification.
CREATE TABLE notification_deliveries (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    destination text NOT NULL REFERENCES notification_destinations ON DELETE CASCADE,
    notification uuid NOT NULL REFERENCES notifications ON DELETE CASCADE,
    failure_count integer NOT NULL DEFAULT 0
);
CREATE INDEX ON notification_deliveries (destination, number);

-- The receiver was told that these nodes are behind, and must still be told when they catch up.
INSERT INTO alerts (code, key, condition, since, raised_at, is_announced)
SELECT 'pbx_behind', node,
       json_build_object('code', 'pbx_behind', 'key', node, 'kind', 'node', 'id', node,
                         'text', json_build_object('template', 'PBX is behind')),
       now(), now(), true
FROM webhook_alerts;
DROP TABLE webhook_alerts;
