-- Whoever changes a shard's items or its row gives it a new version, unless the revision changes.
-- It is random, as a count could come round again in a database that was restored.
ALTER TABLE shards ADD version bigint NOT NULL DEFAULT floor(random() * 2 ^ 52);

-- An entry of the log and its item's row in one, so that a save sends what they share once.
CREATE TYPE saved_write AS (
    local_id       integer,
    shard          smallint,
    partition_hash bytea,
    sort_key       bytea,
    known          json,     -- null if a later write of the batch replaces the item
    is_new         boolean,  -- the item has no row yet
    replica        text,
    number         bigint,
    timestamp_us   bigint,
    seen           json,
    key            bytea,
    image          bytea,
    size           integer,
    expired        boolean,
    transaction_id text,
    sequence       bigint,   -- null, as are those below, if only `known` has changed
    own            boolean,
    old_image      bytea,
    event          text,
    stream_view    text,
    traceparent    text,
    previous_us    bigint
);
