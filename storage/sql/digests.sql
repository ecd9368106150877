-- name: boundaries
-- From the key ($3, $4) on, the key after each $5 rows, up to $6 times.
SELECT position FROM (
    SELECT partition_hash || sort_key AS position,
        row_number() OVER (ORDER BY partition_hash, sort_key ROWS UNBOUNDED PRECEDING) - 1 AS before
    FROM items
    WHERE (local_id, shard) = ($1, $2) AND (partition_hash, sort_key) >= ($3, $4)
    ORDER BY partition_hash, sort_key
    LIMIT $5::integer * $6::integer + 1
) AS counted
WHERE before > 0 AND before % $5 = 0
ORDER BY before;

-- name: ranges
-- A sum of hashes needs no order. The image holds the key, so it stands for the whole item.
SELECT width_bucket(partition_hash || sort_key, $7::bytea[]), count(*),
    sum(('x' || encode(substr(sha256(image), 1, 8), 'hex'))::bit(64)::bigint)::text
FROM items
WHERE (local_id, shard) = ($1, $2) AND image IS NOT NULL
    AND (partition_hash, sort_key) >= ($3, $4) AND (partition_hash, sort_key) < ($5, $6)
GROUP BY 1;

-- name: listing
SELECT head, checkpoints, floor_us, listed.*
FROM shards LEFT JOIN (
    SELECT partition_hash || sort_key AS position, key, replica, number, timestamp_us,
        substr(sha256(image), 1, 8)
    FROM items
    WHERE (local_id, shard) = ($1, $2)
        AND (partition_hash, sort_key) >= ($3, $4) AND (partition_hash, sort_key) < ($5, $6)
    ORDER BY partition_hash, sort_key
    LIMIT $7
) AS listed ON true
WHERE (local_id, shard) = ($1, $2)
ORDER BY position;
