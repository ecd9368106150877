-- name: purgeable
-- Dropped tables that still have rows. With $1, only those whose writes have all been published.
SELECT local_id
FROM tables JOIN shards USING (local_id) LEFT JOIN published USING (local_id, shard)
WHERE dropped
GROUP BY local_id
HAVING NOT $1 OR bool_and(head <= coalesce(published.number, 0));

-- name: purge_some
WITH some_items AS (
    DELETE FROM items WHERE ctid = ANY (ARRAY(SELECT ctid FROM items WHERE local_id = $1 LIMIT $2))
    RETURNING 1
), some_changes AS (
    DELETE FROM changes
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM changes WHERE local_id = $1 LIMIT $2))
    RETURNING 1
), some_conflicts AS (
    DELETE FROM conflicts
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM conflicts WHERE local_id = $1 LIMIT $2))
    RETURNING 1
)
SELECT EXISTS (TABLE some_items) OR EXISTS (TABLE some_changes) OR EXISTS (TABLE some_conflicts);

-- name: purge_rest
WITH counters AS (
    DELETE FROM link_counters WHERE local_id = $1
), progress AS (
    DELETE FROM published WHERE local_id = $1
)
DELETE FROM shards WHERE local_id = $1;
