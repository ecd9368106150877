-- What a table was restored or imported from, and whether that is still going on.
ALTER TABLE tables ADD provenance json;

-- No later entry of the log is dated before this. It stays 0 until the shard is first archived.
ALTER TABLE shards ADD logged_at_us bigint NOT NULL DEFAULT 0;

-- Histories, backups, restores, exports and imports. Requests write `order`, and workers `progress`.
CREATE TABLE jobs (
    id            text     PRIMARY KEY,  -- starts with the time, as in AWS's ARNs
    kind          text     NOT NULL,
    local_id      integer  NOT NULL,
    table_name    text     NOT NULL,
    status        text     NOT NULL,     -- running, done, failed or removing
    started_at_us bigint   NOT NULL,
    "order"       json     NOT NULL,
    progress      json     NOT NULL,
    held          bigint[],              -- by shard, the last entry of the log that it can spare
    source        text,                  -- the archive's folder that it reads
    token         bytea    UNIQUE,
    failure       json,
    ended_at_us   bigint,
    expires_at_us bigint,
    revision      bigint   NOT NULL      -- of `progress`, so that a deposed worker cannot save
);
CREATE UNIQUE INDEX one_history ON jobs (local_id) WHERE kind = 'history' AND status = 'running';
CREATE INDEX holding_jobs ON jobs (local_id) WHERE held IS NOT NULL;
CREATE INDEX open_jobs ON jobs (kind) WHERE status IN ('running', 'removing');
CREATE INDEX jobs_by_expiry ON jobs (expires_at_us);
CREATE INDEX jobs_by_table ON jobs (table_name);
