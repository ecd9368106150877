ALTER TABLE tables
    ADD versions     json NOT NULL DEFAULT '{}',  -- shared setting -> when and where it last changed
    ADD protected    json NOT NULL DEFAULT '[]',  -- replicas with deletion protection
    ADD tags         json NOT NULL DEFAULT '{}',
    ADD index_states json NOT NULL DEFAULT '{}',  -- index name -> its id here, and whether it is built
    ADD stream_ms    bigint;                      -- names the latest stream

ALTER TABLE changes ADD expired boolean NOT NULL DEFAULT false;  -- deleted here by time to live

-- The entries of secondary indexes, and of the index by which time to live finds its items.
CREATE TABLE index_entries (
    local_id            integer  NOT NULL,
    index_id            bigint   NOT NULL,
    partition_hash      bytea    NOT NULL,
    sort_key            bytea    NOT NULL,
    item_hash           bytea    NOT NULL,  -- the item's key itself would overflow a B-tree entry
    shard               smallint NOT NULL,
    item_partition_hash bytea    NOT NULL,
    item_sort_key       bytea    NOT NULL,
    image               bytea,              -- null if all attributes are projected: see the item
    size                integer  NOT NULL,
    PRIMARY KEY (local_id, index_id, partition_hash, sort_key, item_hash)
);

-- By shard, so that only the holder of a shard's lock writes a row.
CREATE TABLE index_totals (
    local_id   integer  NOT NULL,
    index_id   bigint   NOT NULL,
    shard      smallint NOT NULL,
    item_count bigint   NOT NULL,
    size_bytes bigint   NOT NULL,
    PRIMARY KEY (local_id, index_id, shard)
) WITH (fillfactor = 20);

-- In a table with local indexes, the size of each partition's items and local index entries.
CREATE TABLE item_collections (
    local_id       integer NOT NULL,
    partition_hash bytea   NOT NULL,
    size_bytes     bigint  NOT NULL,
    PRIMARY KEY (local_id, partition_hash)
) WITH (fillfactor = 80);

-- The ClientRequestTokens of committed transactions.
CREATE TABLE request_tokens (
    token         bytea  PRIMARY KEY,
    digest        bytea  NOT NULL,
    expires_at_us bigint NOT NULL
);
CREATE INDEX request_tokens_by_expiry ON request_tokens (expires_at_us);

-- A stream holds no records of its own. Its shards name stretches of the change log.
CREATE TABLE streams (
    local_id     integer NOT NULL,
    stream_ms    bigint  NOT NULL,  -- when it was enabled
    view         text    NOT NULL,
    closed_at_ms bigint,
    PRIMARY KEY (local_id, stream_ms)
);

CREATE TABLE stream_shards (
    local_id        integer  NOT NULL,
    stream_ms       bigint   NOT NULL,
    opened_at_ms    bigint   NOT NULL,
    shard           smallint NOT NULL,
    parent_ms       bigint,             -- when its parent was opened
    after_sequence  bigint   NOT NULL,
    trimmed_through bigint   NOT NULL,
    last_sequence   bigint,             -- null while it is open
    closed_at_ms    bigint,
    PRIMARY KEY (local_id, stream_ms, opened_at_ms, shard)
);

-- Tables that had a stream keep its ARN, and their log becomes readable through it.
UPDATE tables SET stream_ms = created_at_us / 1000
WHERE NOT dropped AND definition::text ~ '"stream_view": ?"[A-Z_]+"\s*}$';

-- By pattern, because PostgreSQL's JSON operators refuse a key attribute with NUL in its name.
INSERT INTO streams
SELECT local_id, stream_ms, substring(definition::text FROM '"([A-Z_]+)"\s*}$')
FROM tables WHERE stream_ms IS NOT NULL;

INSERT INTO stream_shards
SELECT local_id, stream_ms, stream_ms, shard, NULL, 0, 0 FROM streams JOIN shards USING (local_id);
