-- The indexes that these statements make again exactly as they are. Building one costs less than keeping it up during
-- a load. Any other stays: one with an expression, a comment, a tablespace, a part in a partitioned index, and so on.
SELECT pg_catalog.format('index %s', c.oid::regclass),
       CASE WHEN k.oid IS NULL THEN pg_catalog.format('DROP INDEX %s;', c.oid::regclass)
            ELSE pg_catalog.format('ALTER TABLE ONLY %s DROP CONSTRAINT %I;', t.oid::regclass, k.conname) END,
       pg_catalog.pg_get_indexdef(c.oid) || ';' ||
       CASE WHEN k.oid IS NULL THEN '' ELSE pg_catalog.format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s USING INDEX %I;',
            t.oid::regclass, k.conname, CASE k.contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, c.relname) END
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid JOIN pg_catalog.pg_class t ON t.oid = i.indrelid
     LEFT JOIN pg_catalog.pg_constraint k ON k.conindid = c.oid AND k.conrelid = t.oid AND k.contype <> 'f'
WHERE t.oid = ANY ($OIDS) AND c.relkind = 'i' AND NOT c.relispartition AND c.reltablespace = 0
  AND i.indisvalid AND i.indimmediate AND NOT (i.indisexclusion OR i.indisclustered OR i.indisreplident)
  AND i.indexprs IS NULL AND i.indpred IS NULL AND (k.oid IS NULL OR NOT t.relhassubclass)
  AND pg_catalog.has_schema_privilege(t.relnamespace, 'CREATE')
  AND pg_catalog.obj_description(c.oid, 'pg_class') IS NULL AND pg_catalog.obj_description(k.oid, 'pg_constraint') IS NULL
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend d
                  WHERE (d.refclassid, d.refobjid) = ('pg_catalog.pg_constraint'::regclass, k.oid) AND d.deptype <> 'i')
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE (d.refclassid, d.refobjid) = ('pg_catalog.pg_class'::regclass, c.oid))
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend d
                  WHERE (d.classid, d.objid) = ('pg_catalog.pg_class'::regclass, c.oid) AND d.deptype IN ('e', 'x'))
ORDER BY c.oid;
