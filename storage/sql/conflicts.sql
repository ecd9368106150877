-- name: page
-- Up to $5 records after a loser's name, ending with the one that reaches $6 bytes.
SELECT * FROM (
    SELECT *, sum(bytes) OVER (
        ORDER BY shard, loser_replica, loser_number ROWS UNBOUNDED PRECEDING
    ) - bytes AS bytes_before
    FROM (
        SELECT *,
            coalesce(octet_length(loser_image), 0) + coalesce(octet_length(winner_image), 0) AS bytes
        FROM conflicts
        WHERE local_id = $1 AND (shard, loser_replica, loser_number) > ($2, $3, $4)
        ORDER BY shard, loser_replica, loser_number
        LIMIT $5
    ) AS found
) AS measured
WHERE bytes_before < $6
ORDER BY shard, loser_replica, loser_number;

-- name: add
INSERT INTO conflicts SELECT * FROM unnest($1::conflicts[]) ON CONFLICT DO NOTHING;
