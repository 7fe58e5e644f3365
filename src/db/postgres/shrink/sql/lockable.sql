-- The users' tables, each as LOCK names it. That is empty for a partition, which is locked with its table, and for a
-- table that this login may not lock.
SELECT c.oid, CASE WHEN NOT c.relispartition AND pg_catalog.has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE')
                        AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')
                   THEN pg_catalog.format('%s%I.%I', CASE c.relkind WHEN 'r' THEN 'ONLY ' END, n.nspname, c.relname) END
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend d
                  WHERE (d.classid, d.objid, d.deptype) = ('pg_catalog.pg_class'::regclass, c.oid, 'e'))
ORDER BY c.oid;
