-- The committer's transaction, in the order it runs.

-- name: lock_shards
-- The arrays are sorted, and the join locks in their order, so batches cannot deadlock.
SELECT locked.*
FROM unnest($1::integer[], $2::smallint[]) AS wanted (local_id, shard),
LATERAL (
    SELECT * FROM shards WHERE local_id = wanted.local_id AND shard = wanted.shard FOR UPDATE
) AS locked;

-- name: read_items
-- LIMIT keeps the planner to one index probe for each key, whatever its statistics say. If the
-- images come to more than $5 bytes, none is fetched, and `fits` is false.
SELECT coalesce(sum(octet_length(image)) OVER () <= $5, true) AS fits, wanted.position - 1,
    replica, number, timestamp_us, seen, key,
    CASE WHEN sum(octet_length(image)) OVER () <= $5 THEN image END, size, known
FROM unnest($1::integer[], $2::smallint[], $3::bytea[], $4::bytea[])
    WITH ORDINALITY AS wanted (local_id, shard, partition_hash, sort_key, position),
LATERAL (
    SELECT * FROM items
    WHERE (local_id, shard, partition_hash, sort_key)
        = (wanted.local_id, wanted.shard, wanted.partition_hash, wanted.sort_key)
    LIMIT 1
) AS found;

-- name: write
WITH written_items AS (
    INSERT INTO items SELECT * FROM unnest($1::items[])
    ON CONFLICT (local_id, shard, partition_hash, sort_key) DO UPDATE
    SET (replica, number, timestamp_us, seen, image, size, known) = (
        excluded.replica, excluded.number, excluded.timestamp_us, excluded.seen,
        excluded.image, excluded.size, excluded.known
    )
), logged AS (
    INSERT INTO changes SELECT * FROM unnest($2::changes[])
)
INSERT INTO shards SELECT * FROM unnest($3::shards[])
ON CONFLICT (local_id, shard) DO UPDATE
SET (head, log_sequence, floor_us, checkpoints, item_count, size_bytes) = (
    excluded.head, excluded.log_sequence, excluded.floor_us, excluded.checkpoints,
    excluded.item_count, excluded.size_bytes
);

-- name: record_arrivals
WITH recorded AS (
    INSERT INTO conflicts SELECT * FROM unnest($1::conflicts[]) ON CONFLICT DO NOTHING
)
INSERT INTO link_counters SELECT * FROM unnest($2::link_counters[])
ON CONFLICT (local_id, shard, origin, counter) DO UPDATE
SET total = link_counters.total + excluded.total;
