-- +goose Up
-- A row is changed only by compare-and-swap on its revision.
CREATE TABLE rollouts (
    policy   BIGINT PRIMARY KEY,
    revision BIGINT NOT NULL,
    state    BYTEA NOT NULL
);

-- The webhook's outbox. A row stays, with due 0, so that its event is never queued again.
CREATE TABLE notices (
    id       TEXT PRIMARY KEY,
    body     BYTEA NOT NULL,
    attempts BIGINT NOT NULL,
    due      BIGINT NOT NULL
);
