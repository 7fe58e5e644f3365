-- For each key of the unique indexes that NULL in one of some columns can violate: the index, the key, the predicate,
-- and whether NULLs are equal. A plain key that is NULL makes no duplicate unless they are.
SELECT i.indexrelid::regclass, pg_catalog.pg_get_indexdef(i.indexrelid, key, false),
       pg_catalog.pg_get_expr(i.indpred, i.indrelid), $NULLS_NOT_DISTINCT
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid,
     pg_catalog.generate_series(1, i.indnkeyatts) key,
     LATERAL (SELECT pg_catalog.array_agg(a.attnum) FROM pg_catalog.pg_attribute a
              WHERE a.attrelid = i.indrelid AND a.attname IN ($COLUMNS)) changed (numbers)
WHERE i.indrelid = ANY ($OIDS) AND i.indisunique AND i.indisvalid AND NOT c.relispartition
  AND CASE WHEN (i.indkey::int2[])[0:i.indnkeyatts - 1] && changed.numbers THEN $NULLS_NOT_DISTINCT
      ELSE (i.indexprs IS NOT NULL OR i.indpred IS NOT NULL) AND EXISTS (
          SELECT FROM pg_catalog.pg_depend d
          WHERE d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = i.indexrelid AND d.refobjid = i.indrelid
            AND d.refobjsubid = ANY (changed.numbers)) END
ORDER BY c.relname, c.oid, key;
