-- Those of these relations that ANALYZE found empty, and that still have statistics, or an index that does.
SELECT DISTINCT t.oid, t.oid::regclass::text
FROM pg_catalog.pg_class t LEFT JOIN pg_catalog.pg_index i ON i.indrelid = t.oid
     JOIN pg_catalog.pg_class c ON c.oid IN (t.oid, i.indexrelid) JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE t.oid = ANY ($OIDS) AND t.relkind <> 'p' AND t.reltuples <= 0
  AND (EXISTS (SELECT FROM pg_catalog.pg_stats s WHERE (s.schemaname, s.tablename) = (n.nspname, c.relname))
       OR EXISTS (SELECT FROM pg_catalog.pg_stats_ext s
                  WHERE (s.schemaname, s.tablename) = (n.nspname, c.relname) AND s.most_common_vals IS NOT NULL))
ORDER BY 2;
