-- name: add
INSERT INTO jobs SELECT * FROM unnest($1::jobs[]) ON CONFLICT DO NOTHING RETURNING true;

-- name: by_id
SELECT * FROM jobs WHERE id = $1;

-- name: by_token
SELECT * FROM jobs WHERE token = $1;

-- name: forget_token
UPDATE jobs SET token = NULL WHERE token = $1 AND ended_at_us < $2;

-- name: history
SELECT * FROM jobs WHERE local_id = $1 AND kind = 'history' AND status = 'running';

-- name: listed
-- Up to $6 of the kinds $1 after the id $3, begun from $4 until before $5, and of the table $2 if given.
SELECT * FROM jobs
WHERE kind = ANY ($1) AND (table_name = $2 OR $2::text IS NULL) AND status <> 'removing'
    AND id > $3 AND started_at_us >= $4 AND started_at_us < $5
ORDER BY id
LIMIT $6;

-- name: last_failure
-- If the latest table of that name is one that a restore or an import could not fill.
SELECT kind, failure FROM jobs
WHERE table_name = $1 AND kind IN ('restore', 'import') AND failure IS NOT NULL
    AND NOT EXISTS (
        SELECT FROM tables WHERE name = $1 AND local_id >= jobs.local_id
            AND (local_id > jobs.local_id OR provenance ->> 'is_filled' = 'true')
    );

-- name: open
SELECT id, kind, table_name FROM jobs WHERE status IN ('running', 'removing') OR expires_at_us < $1;

-- name: count_running
SELECT count(*) FROM jobs WHERE status = 'running' AND kind <> 'history';

-- name: is_read
SELECT EXISTS (SELECT FROM jobs WHERE status = 'running' AND source = $1);

-- name: is_closing
SELECT EXISTS (
    SELECT FROM jobs JOIN tables USING (local_id)
    WHERE table_name = $1 AND kind = 'history' AND status = 'running' AND dropped
);

-- name: save
UPDATE jobs SET (progress, held, failure, revision) = ($3, $4, $5, revision + 1)
WHERE (id, revision) = ($1, $2)
RETURNING *;

-- name: end
UPDATE jobs SET (status, ended_at_us, expires_at_us, held) = ($2, $3, $4, NULL)
WHERE id = $1 AND status = 'running'
RETURNING true;

-- name: reorder
UPDATE jobs SET "order" = $2 WHERE id = $1;

-- name: discard
UPDATE jobs SET status = 'removing' WHERE id = $1;

-- name: forget
DELETE FROM jobs WHERE id = $1;

-- name: is_dropped
SELECT dropped FROM tables WHERE local_id = $1;

-- name: seal
-- The shards are locked. The new version sends back any batch that has read the clock already.
UPDATE shards
SET logged_at_us = (SELECT greatest($2, max(logged_at_us)) + 1 FROM shards WHERE local_id = $1),
    version = DEFAULT
WHERE local_id = $1
RETURNING shard, logged_at_us - 1, log_sequence, item_count, size_bytes;

-- name: sequences
SELECT log_sequence FROM shards WHERE local_id = $1 ORDER BY shard;

-- name: items
-- Up to $5 items after a key, ending with the one that reaches $6 bytes.
SELECT shard, partition_hash, sort_key, image FROM (
    SELECT *, sum(octet_length(image)) OVER (
        ORDER BY shard, partition_hash, sort_key ROWS UNBOUNDED PRECEDING
    ) - octet_length(image) AS bytes_before
    FROM items
    WHERE local_id = $1 AND (shard, partition_hash, sort_key) > ($2, $3, $4) AND image IS NOT NULL
    ORDER BY shard, partition_hash, sort_key
    LIMIT $5
) AS page
WHERE bytes_before < $6
ORDER BY shard, partition_hash, sort_key;

-- name: changes
-- The same for a shard's log, after $3 and up to $4, with the old images if $7 and else the new.
SELECT sequence, committed_at_us, key, image FROM (
    SELECT *, sum(bytes) OVER (ORDER BY sequence ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before
    FROM changes,
        LATERAL (SELECT CASE WHEN $7 THEN old_image ELSE new_image END AS image) AS chosen,
        LATERAL (SELECT octet_length(key) + coalesce(octet_length(image), 0) AS bytes) AS measured
    WHERE (local_id, shard) = ($1, $2) AND sequence > $3 AND sequence <= $4
    ORDER BY sequence
    LIMIT $5
) AS page
WHERE bytes_before < $6
ORDER BY sequence;

-- name: unarchived
-- For each table with a history, when its oldest change that is not in the archive was committed.
SELECT DISTINCT ON (table_name) table_name, (
    SELECT min(committed_at_us)
    FROM json_array_elements_text(progress -> 'archived') WITH ORDINALITY AS done (last, position)
    JOIN changes ON (changes.local_id, shard, sequence)
        = (jobs.local_id, (position - 1)::smallint, last::bigint + 1)
)
FROM jobs WHERE kind = 'history' AND status = 'running'
ORDER BY table_name, id;
