-- The last column says whether setting a column to NULL may make a duplicate.
-- The one before lists what an index's expressions and predicate read, for those that limit what a table may hold.
SELECT i.indrelid, i.indkey, i.indcollation, i.indnkeyatts, i.indisprimary, i.indisunique, i.indisexclusion,
       c.relam IN (403, 405), -- btree and hash
       i.indpred IS NULL,
       CASE WHEN i.indpred IS NOT NULL THEN pg_catalog.pg_get_expr(i.indpred, i.indrelid) =
            '(' || pg_catalog.pg_get_indexdef(i.indexrelid, 1, false) || ' IS NOT NULL)' END,
       CASE WHEN i.indexprs IS NOT NULL AND (i.indisunique OR i.indisexclusion) THEN
            ARRAY(SELECT d.refobjsubid FROM pg_catalog.pg_depend d
                  WHERE d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = i.indexrelid AND d.refobjid = i.indrelid) END,
       i.indisunique AND ($NULLS_NOT_DISTINCT OR i.indexprs IS NOT NULL OR i.indpred IS NOT NULL)
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
WHERE i.indrelid >= 16384 AND i.indisvalid AND c.relnamespace <> 99 -- pg_toast
ORDER BY c.relname;
