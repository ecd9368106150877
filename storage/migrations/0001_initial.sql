-- One row. It ties the database to its region, and its lock orders changes to the catalog.
CREATE TABLE region (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    cluster_id       text    NOT NULL,
    name             text    NOT NULL,
    catalog_revision bigint  NOT NULL DEFAULT 0
);

-- This region's replicas. A dropped one keeps its row, so that peers can learn that it left.
CREATE TABLE tables (
    local_id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    table_id      text    NOT NULL,         -- the same in every region
    name          text    NOT NULL,
    replica       text    NOT NULL UNIQUE,  -- new each time the region joins
    definition    json    NOT NULL,
    members       json    NOT NULL,         -- replica -> joining, active, leaving or left
    created_at_us bigint  NOT NULL,
    revision      bigint  NOT NULL UNIQUE,
    dropped       boolean NOT NULL DEFAULT false,
    agreed        boolean NOT NULL DEFAULT false  -- every peer is known to hold these members
);
CREATE UNIQUE INDEX tables_by_name ON tables (name) WHERE NOT dropped;

-- Every write locks its shard's row and takes its numbers from it. A PostgreSQL sequence would
-- not do: its values commit out of order, and a reader of the log would skip the late ones.
CREATE TABLE shards (
    local_id     integer  NOT NULL,
    shard        smallint NOT NULL,
    revision     bigint   NOT NULL,               -- the table's, to expose a stale catalog cache
    head         bigint   NOT NULL DEFAULT 0,     -- number of this replica's last own write
    log_sequence bigint   NOT NULL DEFAULT 0,     -- last entry in `changes`, of any origin
    floor_us     bigint   NOT NULL DEFAULT 0,     -- new writes are stamped later than this
    checkpoints  json     NOT NULL DEFAULT '{}',  -- peer replica -> last number applied
    item_count   bigint   NOT NULL DEFAULT 0,
    size_bytes   bigint   NOT NULL DEFAULT 0,
    PRIMARY KEY (local_id, shard)
) WITH (fillfactor = 20);

-- Keys and images are DynamoDB JSON held as bytes, because jsonb refuses NUL.
CREATE TABLE items (
    local_id       integer  NOT NULL,
    shard          smallint NOT NULL,
    partition_hash bytea    NOT NULL,  -- SHA-256: the longest legal key overflows a B-tree entry
    sort_key       bytea    NOT NULL,  -- bytes that order as the key does
    replica        text     NOT NULL,
    number         bigint   NOT NULL,
    timestamp_us   bigint   NOT NULL,
    seen           json     NOT NULL,
    key            bytea    NOT NULL,
    image          bytea,              -- null in a tombstone
    size           integer  NOT NULL,  -- as DynamoDB counts it
    known          json     NOT NULL,
    PRIMARY KEY (local_id, shard, partition_hash, sort_key)
) WITH (fillfactor = 80);

-- The change log: every write that took effect here, committed with its item.
CREATE TABLE changes (
    local_id        integer  NOT NULL,
    shard           smallint NOT NULL,
    sequence        bigint   NOT NULL,
    own             boolean  NOT NULL,  -- only own writes are sent on
    replica         text     NOT NULL,
    number          bigint   NOT NULL,
    timestamp_us    bigint   NOT NULL,
    seen            json     NOT NULL,
    key             bytea    NOT NULL,
    new_image       bytea,
    size            integer  NOT NULL,
    old_image       bytea,
    event           text,               -- INSERT, MODIFY, REMOVE; null if the item stayed the same
    stream_view     text,               -- the table's at the time; null if it had no stream
    traceparent     text,
    committed_at_us bigint   NOT NULL,
    PRIMARY KEY (local_id, shard, sequence)
);
CREATE UNIQUE INDEX own_changes ON changes (local_id, shard, number) WHERE own;

-- Writes that lost to a concurrent one, each with the write that beat it.
CREATE TABLE conflicts (
    local_id            integer  NOT NULL,
    shard               smallint NOT NULL,
    partition_hash      bytea    NOT NULL,
    sort_key            bytea    NOT NULL,
    key                 bytea    NOT NULL,
    loser_replica       text     NOT NULL,
    loser_number        bigint   NOT NULL,
    loser_timestamp_us  bigint   NOT NULL,
    loser_image         bytea,
    winner_replica      text     NOT NULL,
    winner_number       bigint   NOT NULL,
    winner_timestamp_us bigint   NOT NULL,
    winner_image        bytea,
    detected_at_us      bigint   NOT NULL,
    PRIMARY KEY (local_id, shard, loser_replica, loser_number)
);

-- What arrived from each region, counted in the transaction that applied it.
CREATE TABLE link_counters (
    local_id integer  NOT NULL,
    shard    smallint NOT NULL,
    origin   text     NOT NULL,
    counter  text     NOT NULL,  -- kafka, feed, snapshot, duplicates or conflicts
    total    bigint   NOT NULL,
    PRIMARY KEY (local_id, shard, origin, counter)
) WITH (fillfactor = 20);

-- Faults on the links into this region.
CREATE TABLE link_faults (
    origin text NOT NULL,
    kind   text NOT NULL,
    PRIMARY KEY (origin, kind)
);

-- The publisher's progress. Apart from `shards`, so that it never waits for a writer's lock.
CREATE TABLE published (
    local_id integer  NOT NULL,
    shard    smallint NOT NULL,
    number   bigint   NOT NULL,
    PRIMARY KEY (local_id, shard)
) WITH (fillfactor = 20);

-- Where to go on in this region's topic and in its peers'. Only a hint: numbers decide.
CREATE TABLE topic_offsets (
    topic       text    NOT NULL,
    partition   integer NOT NULL,
    next_offset bigint  NOT NULL,
    PRIMARY KEY (topic, partition)
) WITH (fillfactor = 20);

-- Why a background worker is stuck, for `status`, which another process may answer.
CREATE TABLE problems (
    worker      text        PRIMARY KEY,
    message     text        NOT NULL,
    reported_at timestamptz NOT NULL  -- renewed while it lasts, so a dead process's report expires
);
