-- +goose Up
-- Finds the part of a device's evidence that bears on a period, however long its history.
CREATE INDEX attestations_received ON attestations (device, heartbeat, received);

-- The company's device lists. Each applies from its date until the next.
CREATE TABLE inventories (
    dated BIGINT PRIMARY KEY,
    info  BYTEA NOT NULL,
    list  BYTEA NOT NULL
);
