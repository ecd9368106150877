-- The committer's statements, in the order that they run. Most batches need only `write`.

-- name: lock_shards
-- The arrays are sorted, and the join locks in their order, so batches cannot deadlock.
SELECT FROM unnest($1::integer[], $2::smallint[]) AS wanted (local_id, shard),
LATERAL (
    SELECT FROM shards WHERE local_id = wanted.local_id AND shard = wanted.shard FOR UPDATE
) AS locked;

-- name: load
-- From one snapshot: the shards ($1, $2); the items ($3 to $6);
-- the sizes of the collections $8; and the faults. LIMIT keeps the planner to one index probe for
-- each key, whatever its statistics say. If the images come to more than $7 bytes, the items are null.
WITH found AS (
    SELECT wanted.position, item.*
    FROM unnest($3::integer[], $4::smallint[], $5::bytea[], $6::bytea[])
        WITH ORDINALITY AS wanted (local_id, shard, partition_hash, sort_key, position),
    LATERAL (
        SELECT replica, number, timestamp_us, seen, key, image, size, expired, transaction_id, known
        FROM items
        WHERE (local_id, shard, partition_hash, sort_key)
            = (wanted.local_id, wanted.shard, wanted.partition_hash, wanted.sort_key)
        LIMIT 1
    ) AS item
)
SELECT ARRAY(
    SELECT (SELECT shards FROM shards WHERE (local_id, shard) = (its_id, its_shard))
    FROM unnest($1::integer[], $2::smallint[]) AS wanted (its_id, its_shard)
), CASE WHEN (SELECT coalesce(sum(octet_length(image)), 0) FROM found) <= $7 THEN ARRAY(
    SELECT (
        position - 1, replica, number, timestamp_us, seen, key, image, size,
        expired, transaction_id, known
    ) FROM found
) END, ARRAY(
    SELECT coalesce((
        SELECT size_bytes FROM item_collections
        WHERE (local_id, partition_hash) = (wanted.local_id, wanted.partition_hash)
    ), 0)
    FROM unnest($8::item_collections[]) WITH ORDINALITY AS wanted ORDER BY ordinality
), ARRAY(SELECT link_faults FROM link_faults);

-- name: lock_tokens
-- Two requests with one token need not share a shard, so the token has a lock of its own: its row,
-- which for a new token is one that has expired. The array is sorted.
INSERT INTO request_tokens SELECT token, '', 0 FROM unnest($1::bytea[]) AS token
ON CONFLICT (token) DO UPDATE SET digest = request_tokens.digest
RETURNING *;

-- name: write
-- Locks the shards $1, in order. Only if each still has its revision, and its version in $2, does it
-- write them, the items and changes $3, dated $4, and the counters $5. It says whether it did.
-- A batch that was not loaded ($6) also needs that there is no fault, and that its new items are new.
WITH writes AS MATERIALIZED (
    SELECT * FROM unnest($3::saved_write[])
), unchanged AS MATERIALIZED (
    SELECT count(*) = cardinality($2::bigint[]) AND NOT (
        $6 AND (EXISTS (SELECT FROM link_faults) OR EXISTS (
            SELECT FROM writes, LATERAL (
                SELECT FROM items
                WHERE (local_id, shard, partition_hash, sort_key)
                    = (writes.local_id, writes.shard, writes.partition_hash, writes.sort_key)
                LIMIT 1
            ) AS found
            WHERE is_new
        ))
    ) AS holds
    FROM unnest($1::shards[]) WITH ORDINALITY AS wanted, LATERAL (
        SELECT FROM shards
        WHERE (local_id, shard) = (wanted.local_id, wanted.shard)
            AND (revision, version) = (wanted.revision, ($2::bigint[])[ordinality])
        FOR UPDATE
    ) AS locked
), new_items AS (
    INSERT INTO items
    SELECT local_id, shard, partition_hash, sort_key, replica, number, timestamp_us, seen, key,
        image, size, known, expired, transaction_id, image IS NULL
    FROM writes WHERE known IS NOT NULL AND is_new AND (TABLE unchanged)
), replaced_items AS (
    INSERT INTO items
    SELECT local_id, shard, partition_hash, sort_key, replica, number, timestamp_us, seen, key,
        image, size, known, expired, transaction_id, image IS NULL
    FROM writes WHERE known IS NOT NULL AND NOT is_new AND (TABLE unchanged)
    ON CONFLICT (local_id, shard, partition_hash, sort_key) DO UPDATE
    SET (replica, number, timestamp_us, seen, image, size, known, expired, transaction_id, is_deleted) = (
        excluded.replica, excluded.number, excluded.timestamp_us, excluded.seen, excluded.image,
        excluded.size, excluded.known, excluded.expired, excluded.transaction_id, excluded.is_deleted
    )
), noted_tombstones AS (
    INSERT INTO tombstones
    SELECT local_id, shard, replica, number, partition_hash, sort_key
    FROM writes WHERE known IS NOT NULL AND image IS NULL AND (TABLE unchanged)
    ON CONFLICT DO NOTHING
), logged AS (
    INSERT INTO changes
    SELECT local_id, shard, sequence, own, replica, number, timestamp_us, seen, key, image, size,
        old_image, event, stream_view, traceparent, $4::bigint, expired, previous_us, transaction_id
    FROM writes WHERE sequence IS NOT NULL AND (TABLE unchanged)
), counted AS (
    INSERT INTO link_counters SELECT * FROM unnest($5::link_counters[]) WHERE (TABLE unchanged)
    ON CONFLICT (local_id, shard, origin, counter) DO UPDATE
    SET total = link_counters.total + excluded.total
), written_shards AS (
    INSERT INTO shards SELECT * FROM unnest($1::shards[]) WHERE (TABLE unchanged)
    ON CONFLICT (local_id, shard) DO UPDATE
    SET (
        head, log_sequence, floor_us, checkpoints, item_count,
        size_bytes, marks, reached, collected, logged_at_us, version
    ) = (
        excluded.head, excluded.log_sequence, excluded.floor_us, excluded.checkpoints, excluded.item_count,
        excluded.size_bytes, excluded.marks, excluded.reached, excluded.collected, excluded.logged_at_us,
        excluded.version
    )
)
TABLE unchanged;

-- name: remove_items
DELETE FROM items WHERE ctid = ANY (ARRAY(
    SELECT (
        SELECT ctid FROM items
        WHERE (local_id, shard, partition_hash, sort_key)
            = (gone.local_id, gone.shard, gone.partition_hash, gone.sort_key)
    )
    FROM unnest($1::integer[], $2::smallint[], $3::bytea[], $4::bytea[])
        AS gone (local_id, shard, partition_hash, sort_key)
));

-- name: delete_entries
-- While an index is being built an entry may be missing, or there already. So the totals follow
-- what this statement and the next really do.
WITH deleted AS (
    DELETE FROM index_entries WHERE ctid = ANY (ARRAY(
        SELECT (
            SELECT ctid FROM index_entries
            WHERE (local_id, index_id, partition_hash, sort_key, item_hash) = (
                stale.local_id, stale.index_id, stale.partition_hash, stale.sort_key, stale.item_hash
            )
        )
        FROM unnest($1::index_entries[]) AS stale
    ))
    RETURNING local_id, index_id, shard, size
)
INSERT INTO index_totals
SELECT local_id, index_id, shard, -count(*), -sum(size) FROM deleted GROUP BY 1, 2, 3
ON CONFLICT (local_id, index_id, shard) DO UPDATE
SET item_count = index_totals.item_count + excluded.item_count,
    size_bytes = index_totals.size_bytes + excluded.size_bytes;

-- name: insert_entries
WITH inserted AS (
    INSERT INTO index_entries SELECT * FROM unnest($1::index_entries[]) ON CONFLICT DO NOTHING
    RETURNING local_id, index_id, shard, size
)
INSERT INTO index_totals
SELECT local_id, index_id, shard, count(*), sum(size) FROM inserted GROUP BY 1, 2, 3
ON CONFLICT (local_id, index_id, shard) DO UPDATE
SET item_count = index_totals.item_count + excluded.item_count,
    size_bytes = index_totals.size_bytes + excluded.size_bytes;

-- name: write_collections
WITH emptied AS (
    DELETE FROM item_collections WHERE ctid = ANY (ARRAY(
        SELECT (
            SELECT ctid FROM item_collections
            WHERE (local_id, partition_hash) = (empty.local_id, empty.partition_hash)
        )
        FROM unnest($1::item_collections[]) AS empty WHERE size_bytes <= 0
    ))
)
INSERT INTO item_collections SELECT * FROM unnest($1::item_collections[]) WHERE size_bytes > 0
ON CONFLICT (local_id, partition_hash) DO UPDATE SET size_bytes = excluded.size_bytes;

-- name: use_tokens
INSERT INTO request_tokens SELECT * FROM unnest($1::request_tokens[])
ON CONFLICT (token) DO UPDATE SET digest = excluded.digest, expires_at_us = excluded.expires_at_us;

-- name: record_conflicts
INSERT INTO conflicts SELECT * FROM unnest($1::conflicts[]) ON CONFLICT DO NOTHING;
