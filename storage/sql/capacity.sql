-- name: lock
-- The array is sorted. With each state come the sizes of its table, under 0, and of its indexes.
INSERT INTO capacity SELECT wanted, '{}' FROM unnest($1::integer[]) AS wanted
WHERE EXISTS (SELECT FROM shards WHERE local_id = wanted)
ON CONFLICT (local_id) DO UPDATE SET state = capacity.state
RETURNING local_id, state, (
    SELECT json_object_agg(index_id, size_bytes) FROM (
        SELECT 0, coalesce(sum(size_bytes), 0) FROM shards WHERE local_id = capacity.local_id
        UNION ALL
        SELECT index_id, sum(size_bytes) FROM index_totals WHERE local_id = capacity.local_id
        GROUP BY index_id
    ) AS sizes (index_id, size_bytes)
);

-- name: save
WITH states AS (
    INSERT INTO capacity SELECT * FROM unnest($1::capacity[])
    ON CONFLICT (local_id) DO UPDATE SET state = excluded.state
)
INSERT INTO capacity_periods SELECT * FROM unnest($2::capacity_periods[])
ON CONFLICT (local_id, index_id, slot) DO UPDATE SET end_s = excluded.end_s, period = excluded.period;

-- name: periods
SELECT period FROM capacity_periods WHERE (local_id, index_id) = ($1, $2) ORDER BY end_s DESC LIMIT $3;

-- name: add_activity
WITH forgotten AS (
    DELETE FROM scaling_activities WHERE local_id = $1 AND id <= (
        SELECT id FROM scaling_activities WHERE local_id = $1 ORDER BY id DESC OFFSET $7 - 1 LIMIT 1
    )
)
INSERT INTO scaling_activities (local_id, index_name, access, at_us, units, cause)
VALUES ($1, $2, $3, $4, $5, $6);

-- name: activities
-- A filter that is null lets all through.
SELECT * FROM scaling_activities
WHERE local_id = ANY ($1) AND index_name = coalesce($2, index_name) AND access = coalesce($3, access)
    AND coalesce((index_name <> '') = $4, true) AND coalesce(id < $5, true)
ORDER BY id DESC LIMIT $6;
