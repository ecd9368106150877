ALTER TABLE shards
    ADD marks     json NOT NULL DEFAULT '{}',  -- replica -> timestamp of its last write applied
    ADD reached   json NOT NULL DEFAULT '{}',  -- replica -> highest number that a snapshot brought
    ADD collected json NOT NULL DEFAULT '{}';  -- replica -> number up to which tombstones have gone

-- Chains a replica's own writes, so that a database that was rolled back cannot hide it.
ALTER TABLE changes ADD previous_us bigint;

ALTER TABLE published ADD trimmed bigint NOT NULL DEFAULT 0;  -- last own write gone from the log

ALTER TABLE tables ADD disassociation text NOT NULL DEFAULT 'protected';  -- or allowed, or begun

-- A dropped table now keeps its rows until it is agreed, which says its conflicts are handed over.
UPDATE tables SET agreed = true WHERE dropped;

ALTER TABLE link_faults ADD amount double precision NOT NULL DEFAULT 0;

CREATE INDEX conflicts_by_age ON conflicts (detected_at_us);

-- Where the tombstones are. An index on `items` that looked at the image would slow every update.
CREATE TABLE tombstones (
    local_id       integer  NOT NULL,
    shard          smallint NOT NULL,
    replica        text     NOT NULL,
    number         bigint   NOT NULL,
    partition_hash bytea    NOT NULL,
    sort_key       bytea    NOT NULL,
    PRIMARY KEY (local_id, shard, replica, number)
);
INSERT INTO tombstones
SELECT local_id, shard, replica, number, partition_hash, sort_key FROM items WHERE image IS NULL
ON CONFLICT DO NOTHING;

-- How far a joining replica has copied each shard.
CREATE TABLE backfills (
    local_id integer  NOT NULL,
    shard    smallint NOT NULL,
    progress json     NOT NULL,
    PRIMARY KEY (local_id, shard)
);
