-- +goose Up
-- Every migration and query runs unchanged on SQLite and PostgreSQL. Times are Unix milliseconds, 0 for none.

CREATE TABLE server_keys (
    generation  BIGINT PRIMARY KEY,
    private_key BYTEA NOT NULL,
    reissued    BIGINT NOT NULL DEFAULT 0 -- when it had signed every receipt in the roster
);

CREATE TABLE roots (
    version BIGINT PRIMARY KEY,
    data    BYTEA NOT NULL
);

CREATE TABLE releases (
    version   BIGINT PRIMARY KEY,
    root      BIGINT NOT NULL REFERENCES roots,
    published BIGINT NOT NULL,
    publisher TEXT NOT NULL,
    targets   BYTEA NOT NULL,
    manifest  BYTEA NOT NULL
);

CREATE TABLE bundles (
    digest TEXT PRIMARY KEY,
    data   BYTEA NOT NULL
);

-- One row, changed only by compare-and-swap.
CREATE TABLE head (
    newest        BIGINT NOT NULL,
    version       BIGINT NOT NULL,
    expires       BIGINT NOT NULL,
    tuf_timestamp BYTEA,
    tuf_snapshot  BYTEA,
    proposal      BYTEA, -- the next release, while it lacks signatures
    restored      BIGINT NOT NULL DEFAULT 0
);
INSERT INTO head (newest, version, expires) VALUES (0, 0, 0);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    join_group TEXT NOT NULL,
    max_uses   BIGINT NOT NULL,
    uses       BIGINT NOT NULL,
    created    BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    revoked    BIGINT NOT NULL
);

CREATE TABLE devices (
    id          TEXT PRIMARY KEY,
    receipt     BYTEA NOT NULL,
    receipt_sig BYTEA NOT NULL,
    via         TEXT NOT NULL DEFAULT '', -- the join token's id, 'receipt' or 'file'
    standing    TEXT NOT NULL,
    left_fleet  BIGINT NOT NULL,
    heard       BIGINT NOT NULL,
    revision    BIGINT NOT NULL, -- rises with each change of standing or summary
    summary     BYTEA
);
CREATE INDEX devices_via ON devices (via, id);

-- The latest changes to devices, numbered without gaps, from which replicas keep their rosters.
CREATE TABLE journal (
    entry   BIGINT PRIMARY KEY,
    devices BYTEA NOT NULL
);
CREATE TABLE journal_end (entry BIGINT NOT NULL);
INSERT INTO journal_end (entry) VALUES (0);

-- A report's slot is its digest, so that both sides of a fork are kept.
-- A heartbeat's slot names its run, so that each replaces the one before.
CREATE TABLE attestations (
    device    TEXT NOT NULL REFERENCES devices,
    epoch     TEXT NOT NULL,
    seq       BIGINT NOT NULL,
    slot      TEXT NOT NULL,
    heartbeat BOOLEAN NOT NULL,
    signed    BIGINT NOT NULL,
    received  BIGINT NOT NULL,
    payload   BYTEA NOT NULL,
    sig       BYTEA NOT NULL,
    PRIMARY KEY (device, epoch, seq, slot)
);

CREATE TABLE audit (
    happened BIGINT NOT NULL,
    actor    TEXT NOT NULL,
    action   TEXT NOT NULL,
    detail   TEXT NOT NULL
);
CREATE INDEX audit_happened ON audit (happened);
