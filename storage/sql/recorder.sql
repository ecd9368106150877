-- name: add_spans
-- It lets go of all but the latest $2.
WITH added AS (
    INSERT INTO spans (
        step, replica, shard, number, name, trace_id, span_id, parent_id, start_us, end_us, failed,
        attributes
    )
    SELECT step, replica, shard, number, name, trace_id, span_id, parent_id, start_us, end_us,
        failed, attributes
    FROM unnest($1::spans[])
    RETURNING id
)
DELETE FROM spans WHERE id <= (SELECT max(id) FROM added) - $2;

-- name: add_to_histograms
-- The array is sorted, so that processes cannot deadlock.
INSERT INTO histograms SELECT * FROM unnest($1::histograms[]) AS added
WHERE local_id = 0 OR EXISTS (SELECT FROM tables WHERE local_id = added.local_id AND NOT dropped)
ON CONFLICT (local_id, measure, subject, error, bound_us) DO UPDATE
SET total = histograms.total + excluded.total, sum_us = histograms.sum_us + excluded.sum_us;

-- name: histograms
SELECT measure, coalesce(name, ''), subject, error,
    array_agg(bound_us), array_agg(total), sum(sum_us)::bigint, min(since_us)
FROM histograms LEFT JOIN tables USING (local_id)
WHERE (local_id = 0 OR NOT dropped) AND (measure = $1 OR $1::text IS NULL)
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4;

-- name: spans_of_write
-- The first $4, and the request that they began with.
WITH own AS (
    SELECT * FROM spans WHERE step <> 'request' AND (replica, shard, number) = ($1, $2, $3)
    ORDER BY id LIMIT $4
)
SELECT * FROM own
UNION ALL
SELECT request.* FROM own, LATERAL (
    SELECT * FROM spans WHERE step = 'request' AND span_id = own.parent_id LIMIT 1
) AS request
WHERE own.step = 'commit';
