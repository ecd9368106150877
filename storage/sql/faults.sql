-- name: all
SELECT * FROM link_faults ORDER BY origin, kind, table_name;

-- name: lock
-- Two changes that touch the same rows in another order would deadlock. Readers are not held up.
LOCK TABLE link_faults IN SHARE ROW EXCLUSIVE MODE;

-- name: remove
-- The faults in $1, unless they have been replaced, and all that ended before $2.
DELETE FROM link_faults WHERE link_faults = ANY ($1::link_faults[]) OR until_us < $2;

-- name: add
INSERT INTO link_faults VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (origin, kind, table_name) DO UPDATE
SET (amount, jitter_s, until_us) = (excluded.amount, excluded.jitter_s, excluded.until_us);

-- name: heal
DELETE FROM link_faults
WHERE (origin = $1 OR $1::text IS NULL) AND (table_name = $2 OR $2::text IS NULL);
