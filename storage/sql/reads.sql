-- name: get
-- The shard's revision comes with each item, to show whether the caller's table is current. If the
-- images come to more than $5 bytes, none is fetched, and `fits` is false.
SELECT coalesce(sum(octet_length(image)) OVER () <= $5, true) AS fits,
    (SELECT revision FROM shards WHERE (local_id, shard) = (wanted.local_id, wanted.shard)),
    CASE WHEN sum(octet_length(image)) OVER () <= $5 THEN image END, coalesce(size, 0)
FROM unnest($1::integer[], $2::smallint[], $3::bytea[], $4::bytea[])
    WITH ORDINALITY AS wanted (local_id, shard, partition_hash, sort_key, position)
LEFT JOIN LATERAL (
    SELECT image, size FROM items
    WHERE (local_id, shard, partition_hash, sort_key)
        = (wanted.local_id, wanted.shard, wanted.partition_hash, wanted.sort_key)
    LIMIT 1
) AS found ON true
ORDER BY position;

-- name: get_one
-- As `get`, at less cost for one item.
SELECT true AS fits, revision, image, coalesce(size, 0)
FROM (SELECT (SELECT revision FROM shards WHERE (local_id, shard) = ($1, $2))) AS its (revision)
LEFT JOIN items ON (local_id, shard, partition_hash, sort_key) = ($1, $2, $3, $4);

-- name: get_together
-- As `get`, but only the first items: those that fit in $5 bytes, and in $6 bytes of JSON.
SELECT (SELECT revision FROM shards WHERE (local_id, shard) = (page.local_id, page.shard)),
    image, coalesce(size, 0)
FROM (
    SELECT *, sum(coalesce(size, 0)) OVER running AS running_size,
        sum(coalesce(octet_length(image), 0)) OVER running AS running_bytes
    FROM unnest($1::integer[], $2::smallint[], $3::bytea[], $4::bytea[])
        WITH ORDINALITY AS wanted (local_id, shard, partition_hash, sort_key, position)
    LEFT JOIN LATERAL (
        SELECT image, size FROM items
        WHERE (local_id, shard, partition_hash, sort_key)
            = (wanted.local_id, wanted.shard, wanted.partition_hash, wanted.sort_key)
        LIMIT 1
    ) AS found ON true
    WINDOW running AS (ORDER BY position ROWS UNBOUNDED PRECEDING)
) AS page
WHERE running_size <= $5 AND running_bytes <= $6
ORDER BY position;

-- name: item_ids
SELECT local_id, shard, partition_hash, sort_key
FROM items
WHERE local_id = $1 AND (shard, partition_hash, sort_key) > ($2, $3, $4) AND image IS NOT NULL
ORDER BY shard, partition_hash, sort_key
LIMIT $5;

-- name: expired
-- Items whose expiry is from $4 to $5, and whose writer is among $6, or with $7 is not.
SELECT local_id, shard, item_partition_hash, item_sort_key, replica, number
FROM index_entries AS entry, LATERAL (
    SELECT replica, number FROM items
    WHERE (local_id, shard, partition_hash, sort_key)
        = ($1, entry.shard, entry.item_partition_hash, entry.item_sort_key)
    LIMIT 1
) AS item
WHERE (local_id, index_id, partition_hash) = ($1, $2, $3) AND sort_key >= $4 AND sort_key < $5
    AND (replica = ANY ($6::text[])) <> $7
ORDER BY sort_key
LIMIT $8;
