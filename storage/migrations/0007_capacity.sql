-- Each table's partitions and buckets, and those of its global indexes, as JSON. After a crash of
-- PostgreSQL they start afresh. A row is written ten times a second, so it is never compressed.
CREATE UNLOGGED TABLE capacity (
    local_id integer PRIMARY KEY,
    state    bytea   NOT NULL
) WITH (fillfactor = 20);
ALTER TABLE capacity ALTER state SET STORAGE EXTERNAL;

-- What was consumed and throttled. The slots are a ring, so a new period replaces the oldest.
CREATE UNLOGGED TABLE capacity_periods (
    local_id integer NOT NULL,
    index_id bigint  NOT NULL,  -- 0 for the table
    slot     integer NOT NULL,
    end_s    double precision NOT NULL,
    period   bytea   NOT NULL,
    PRIMARY KEY (local_id, index_id, slot)
);

CREATE TABLE scaling_activities (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    local_id   integer NOT NULL,
    index_name text    NOT NULL,  -- empty for the table
    access     text    NOT NULL,  -- Read or Write
    at_us      bigint  NOT NULL,
    units      bigint  NOT NULL,
    cause      text    NOT NULL,
    PRIMARY KEY (local_id, id)
);
