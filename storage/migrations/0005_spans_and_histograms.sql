-- An unlogged table costs a write no disk flush, and a crash of PostgreSQL empties it.

-- An identity column's own would be unlogged too, and a promoted standby can find that corrupt.
CREATE SEQUENCE span_ids;

-- The latest spans of traced writes.
CREATE UNLOGGED TABLE spans (
    id          bigint PRIMARY KEY DEFAULT nextval('span_ids'),
    step        text    NOT NULL,  -- request, commit, publish, receive, hold or apply
    replica     text,              -- these three name the write; a request can make several
    shard       smallint,
    number      bigint,
    name        text    NOT NULL,
    trace_id    text    NOT NULL,
    span_id     text    NOT NULL,
    parent_id   text,
    start_us    bigint  NOT NULL,
    end_us      bigint  NOT NULL,
    failed      boolean NOT NULL,
    attributes  json    NOT NULL
);
CREATE INDEX spans_by_write ON spans (replica, shard, number) WHERE step <> 'request';
CREATE INDEX request_spans ON spans (span_id) WHERE step = 'request';
CREATE INDEX commit_spans ON spans (id) WHERE step = 'commit';

-- A row for each bucket that has been used. All of the region's processes add to it.
CREATE UNLOGGED TABLE histograms (
    local_id integer NOT NULL,  -- 0 for requests that are not about exactly one table
    measure  text    NOT NULL,  -- request or latency
    subject  text    NOT NULL,  -- the operation, or the origin
    error    text    NOT NULL,
    bound_us bigint  NOT NULL,
    total    bigint  NOT NULL,
    sum_us   bigint  NOT NULL,
    since_us bigint  NOT NULL,
    PRIMARY KEY (local_id, measure, subject, error, bound_us)
) WITH (fillfactor = 20);

-- How far each peer had applied our writes when it last answered. Lag goes on from that.
CREATE TABLE receipts (
    local_id    integer NOT NULL,
    receiver    text    NOT NULL,
    is_joining  boolean NOT NULL,
    checkpoints json    NOT NULL,  -- a number for each shard
    PRIMARY KEY (local_id, receiver)
) WITH (fillfactor = 20);
