-- Foreign keys as they were declared, without the copies made for partitions, and CHECK constraints.
SELECT k.oid, k.contype, k.conname, k.conrelid, k.conkey, k.confrelid, k.confkey, k.convalidated, k.confmatchtype = 'f',
       CASE WHEN k.contype = 'c' THEN pg_catalog.pg_get_expr(k.conbin, k.conrelid) END, $HAS_PERIOD
FROM pg_catalog.pg_constraint k
WHERE k.conrelid >= 16384 AND k.contype IN ('f', 'c') AND k.conparentid = 0
ORDER BY k.conname, k.conrelid::regclass::text;
