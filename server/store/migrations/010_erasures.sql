-- +goose Up

-- The erasures of events, which a restore repeats if its backup is from before them. One of person and event is empty.
CREATE TABLE erasures (
    happened BIGINT NOT NULL,
    person   TEXT NOT NULL,
    event    TEXT NOT NULL
);
