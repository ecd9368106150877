-- After a load of writes, autovacuum's ANALYZE would read 30,000 pages of each large table, and sort
-- their images. Every statement finds its rows by key, so 3,000 rows will do, and no image matters.
-- The column that asks for the most sets the size of the sample, so a new one needs this too.
DO $$
DECLARE
    col record;
BEGIN
    FOR col IN
        SELECT attrelid::regclass AS relation, attname FROM pg_attribute
        WHERE attrelid = ANY ('{items, changes, index_entries}'::regclass[])
            AND attnum > 0 AND NOT attisdropped
    LOOP
        EXECUTE format(
            'ALTER TABLE %s ALTER %I SET STATISTICS %s', col.relation, col.attname,
            CASE WHEN col.attname IN ('key', 'image', 'new_image', 'old_image') THEN 0 ELSE 10 END
        );
    END LOOP;
END $$;
ALTER INDEX live_items ALTER 1 SET STATISTICS 10;
