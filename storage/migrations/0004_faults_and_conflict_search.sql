-- A skew or an outage has this region as its origin.
ALTER TABLE link_faults
    ADD table_name text             NOT NULL DEFAULT '',  -- empty if it is for all tables
    ADD jitter_s   double precision NOT NULL DEFAULT 0,
    ADD until_us   bigint,                                -- null if it lasts until healed
    DROP CONSTRAINT link_faults_pkey,
    ADD PRIMARY KEY (origin, kind, table_name);

-- Whether the loser came here after the winner, and so was never stored.
ALTER TABLE conflicts ADD discarded boolean NOT NULL DEFAULT false;

-- The same order in every region, so that their pages can be merged.
CREATE INDEX conflicts_by_loser
ON conflicts (loser_timestamp_us, loser_replica COLLATE "C", shard, loser_number);
