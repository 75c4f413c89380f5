-- +goose Up

-- The erasures of events, which also apply to a backup that is restored, and to events that arrive later.
CREATE TABLE erasures (
    happened BIGINT NOT NULL,
    person   TEXT NOT NULL,
    event    TEXT NOT NULL
);
CREATE INDEX erasures_happened ON erasures (happened);
