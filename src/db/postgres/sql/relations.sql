-- Tables, partitions, views and sequences, other than the system's and those that extensions made.
-- Sizes are in pages. Asking for a file's size would lock it, so the statistics' figure stands here.
SELECT c.oid, n.nspname, c.relname, c.relkind,
       CASE WHEN c.relispartition THEN (SELECT i.inhparent FROM pg_catalog.pg_inherits i WHERE i.inhrelid = c.oid) END,
       c.reltuples::bigint, c.relpages, c.relispopulated,
       CASE WHEN c.relispartition THEN (SELECT $IS_DETACH_PENDING FROM pg_catalog.pg_inherits i WHERE i.inhrelid = c.oid) END,
       pg_catalog.has_table_privilege(c.oid, 'SELECT') AND pg_catalog.has_schema_privilege(n.oid, 'USAGE'),
       c.relrowsecurity AND pg_catalog.row_security_active(c.oid),
       c.relpersistence = 'u' AND pg_catalog.pg_is_in_recovery(),
       c.relkind <> 'f' AND c.relam IN (0, 2), -- heap
       CASE WHEN NOT c.relispartition THEN ARRAY(SELECT i.inhparent FROM pg_catalog.pg_inherits i WHERE i.inhrelid = c.oid) END,
       c.relallvisible > c.relpages * 0.95
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND c.relpersistence <> 't'
  AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
  AND c.oid NOT IN (SELECT d.objid FROM pg_catalog.pg_depend d
                    WHERE d.refclassid = 'pg_catalog.pg_extension'::regclass AND d.deptype = 'e'
                      AND d.classid = 'pg_catalog.pg_class'::regclass);
