-- The projection of change requests. `position` is that of the submission, and `digest` is the
-- hash of the latest event, which covers the earlier ones.
CREATE TABLE change_requests (
    position bigint PRIMARY KEY,
    id uuid NOT NULL UNIQUE,
    state text NOT NULL,
    digest text NOT NULL
);

CREATE INDEX ON change_requests (state, position);

-- Lets each draft and each poll of the scheduler see that no request has changed.
CREATE INDEX ON switchbook_events (notification_id) WHERE topic = 'request.updated.v1';
