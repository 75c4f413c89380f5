-- +goose Up

-- A browser that has signed in. With a token_id, it ends when that token does.
CREATE TABLE sessions (
    hash     TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    role     TEXT NOT NULL,
    token_id TEXT NOT NULL,
    expires  BIGINT NOT NULL
);

-- Devices by state, each minute. It draws a chart, and is not evidence.
CREATE TABLE trend (
    taken  BIGINT PRIMARY KEY,
    states TEXT NOT NULL
);
