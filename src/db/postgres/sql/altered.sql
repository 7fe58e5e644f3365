-- Of some relations, those that a query would no longer find as the snapshot's catalog has them. Queries and these
-- functions see the newest catalog, whatever the snapshot. Only a row with an xmax can have a newer version.
SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = ANY ($OIDS) AND CASE
    WHEN c.xmax = 0 AND n.xmax = 0 THEN false
    WHEN pg_catalog.pg_table_is_visible(c.oid) IS NULL THEN true -- dropped
    ELSE (pg_catalog.pg_identify_object_as_address(c.tableoid, c.oid, 0)).object_names IS DISTINCT FROM ARRAY[n.nspname::text, c.relname::text]
         OR c.relispartition <> COALESCE(pg_catalog.pg_partition_root(c.oid) <> c.oid, false)
         OR pg_catalog.row_security_active(c.oid) > c.relrowsecurity
         -- TRUNCATE and rewrites ignore snapshots, and VACUUM FULL moves rows. Each gives the table a new file.
         OR $READS_ROWS AND c.relkind IN ('r', 'm') AND c.relfilenode <> pg_catalog.pg_relation_filenode(c.oid) END
UNION ALL
-- Columns that a transaction has changed and committed since. An xmax is the low 32 bits of a transaction id, so its
-- signed distance from the snapshot's oldest running transaction gives the whole id.
SELECT attrelid FROM (
    SELECT a.attrelid, pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()) AS oldest, a.xmax::text::int8 AS writer
    FROM pg_catalog.pg_attribute a
    WHERE a.attrelid = ANY ($OIDS) AND a.attnum > 0 AND NOT a.attisdropped AND NOT a.xmax = 0 OFFSET 0) changed
WHERE pg_catalog.txid_status(oldest + NULLIF(GREATEST((writer - oldest)::bit(32)::int4, -1), -1)) = 'committed'
