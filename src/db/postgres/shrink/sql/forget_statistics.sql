-- Statements that remove the statistics of these tables' columns, which ANALYZE keeps where it finds no rows.
-- Before version 18, an owner can do that only by giving a column the type that it has. That also resets its storage
-- and rebuilds whatever reads it, so it is done only where neither matters.
SELECT CASE WHEN version >= 180000 THEN pg_catalog.format('SELECT pg_catalog.pg_clear_attribute_stats(%L, %L, %L, %L)',
                                                          n.nspname, c.relname, a.attname, s.inherited)
            ELSE pg_catalog.format('ALTER TABLE ONLY %s ALTER %I TYPE %s%s', c.oid::regclass, a.attname,
                                   pg_catalog.format_type(a.atttypid, a.atttypmod),
                                   (SELECT pg_catalog.format(' COLLATE %s.%I', o.collnamespace::regnamespace, o.collname)
                                    FROM pg_catalog.pg_collation o WHERE o.oid = a.attcollation)) END
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
     JOIN pg_catalog.pg_stats s ON (s.schemaname, s.tablename, s.attname) = (n.nspname, c.relname, a.attname),
     CAST(pg_catalog.current_setting('server_version_num') AS int) version
WHERE c.oid = ANY ($OIDS) AND (version >= 180000 OR (
      a.attgenerated = '' AND a.attstorage = t.typstorage AND COALESCE(pg_catalog.to_jsonb(a) ->> 'attcompression', '') = ''
      AND NOT EXISTS (
          SELECT FROM pg_catalog.pg_depend d
          WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_catalog.pg_class'::regclass, c.oid, a.attnum)
            AND d.classid <> 'pg_catalog.pg_attrdef'::regclass
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_sequence q WHERE d.classid = 'pg_catalog.pg_class'::regclass
                              AND q.seqrelid = d.objid AND (d.deptype = 'a' OR q.seqtypid = a.atttypid)))));
