-- name: claim_database
INSERT INTO region (cluster_id, name) VALUES ($1, $2)
ON CONFLICT (only_row) DO UPDATE SET only_row = true
RETURNING cluster_id, name;

-- name: next_revision
-- The row stays locked until the commit, so revisions become visible in order.
UPDATE region SET catalog_revision = catalog_revision + 1 RETURNING catalog_revision;

-- name: changed_since
SELECT * FROM tables WHERE revision > $1 ORDER BY revision;

-- name: by_local_id
SELECT * FROM tables WHERE local_id = $1;

-- name: create
WITH created AS (
    INSERT INTO tables (
        table_id, name, replica, created_at_us, tags,
        definition, members, versions, protected, index_states, stream_ms, revision, provenance,
        strong
    )
    VALUES ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
    ON CONFLICT DO NOTHING
    RETURNING *
), its_shards AS (
    INSERT INTO shards (local_id, shard, revision)
    SELECT local_id, shard, revision FROM created, generate_series(0, $1 - 1) AS shard
)
SELECT * FROM created;

-- name: lock_shards
-- In the committer's order, or the two could deadlock.
SELECT FROM shards WHERE local_id = $1 ORDER BY shard FOR UPDATE;

-- name: update
WITH its_shards AS (
    UPDATE shards SET revision = $12 WHERE local_id = $1
)
UPDATE tables
SET (
    dropped, agreed, table_id, disassociation,
    definition, members, versions, protected, index_states, stream_ms, revision, provenance, strong
) = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
WHERE local_id = $1
RETURNING *;

-- name: set_members
-- Only if the table still has the revision $2. Each part needs the one before it, so this locks in
-- the same order as any other change: the region, and then the shards.
WITH next AS (
    UPDATE region SET catalog_revision = catalog_revision + 1 RETURNING catalog_revision
), changed AS (
    UPDATE tables SET (members, revision, agreed) = ($3, catalog_revision, false) FROM next
    WHERE (local_id, revision) = ($1, $2)
    RETURNING tables.*
), locked AS (
    SELECT shard FROM shards WHERE local_id = $1 AND EXISTS (TABLE changed) ORDER BY shard FOR UPDATE
), its_shards AS (
    UPDATE shards SET revision = (SELECT revision FROM changed)
    WHERE local_id = $1 AND shard = ANY (ARRAY(TABLE locked))
)
TABLE changed;

-- name: tags
SELECT tags FROM tables WHERE local_id = $1;

-- name: lock_tags
SELECT tags FROM tables WHERE local_id = $1 FOR NO KEY UPDATE;

-- name: set_tags
UPDATE tables SET tags = $2 WHERE local_id = $1;

-- name: not_agreed
SELECT local_id FROM tables WHERE NOT agreed;

-- name: mark_agreed
UPDATE tables SET agreed = true WHERE local_id = $1 AND revision = $2 RETURNING true;

-- name: totals
-- Of the table, which has no index id, and of each index that has had entries.
SELECT NULL, coalesce(sum(item_count), 0)::bigint, coalesce(sum(size_bytes), 0)::bigint
FROM shards WHERE local_id = $1
UNION ALL
SELECT index_id, sum(item_count)::bigint, sum(size_bytes)::bigint
FROM index_totals WHERE local_id = $1 GROUP BY index_id;
