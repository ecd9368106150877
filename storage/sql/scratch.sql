-- For the temporary tables of a scratch database, and never for a region's own.

-- name: enter
-- No real table can be named from here on. A run keeps its transaction open while its story thinks.
SET search_path = pg_temp;
SET temp_buffers = '64MB';
SET idle_in_transaction_session_timeout = 0;

-- name: vacuum_statement
-- Autovacuum cannot see temporary tables.
SELECT 'VACUUM ' || string_agg(quote_ident(relname), ', ')
FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r';

-- name: written_at
SELECT local_id, replica, number, timestamp_us, seen, key, new_image, size, expired, transaction_id,
    old_image
FROM changes WHERE own AND committed_at_us = $1;

-- name: restamp
WITH logged AS (
    UPDATE changes SET timestamp_us = $6 WHERE own AND (local_id, shard, number) = ($1, $2, $5)
), renewed AS (
    UPDATE shards SET version = DEFAULT WHERE (local_id, shard) = ($1, $2)
)
UPDATE items SET timestamp_us = $6
WHERE (local_id, shard, partition_hash, sort_key) = ($1, $2, $3, $4);
