-- Statements that drop and create the extended statistics of these tables, for a login that may. That is an owner's
-- only way to remove their values, which ANALYZE keeps where it finds no rows or has a statistics target of 0.
SELECT pg_catalog.format('DROP STATISTICS %1$s; %2$s; ALTER STATISTICS %1$s OWNER TO %3$s; COMMENT ON STATISTICS %1$s IS %4$L;%5$s',
           name, pg_catalog.pg_get_statisticsobjdef(s.oid), s.stxowner::regrole, pg_catalog.obj_description(s.oid, 'pg_statistic_ext'),
           -- The column exists from version 13.
           'ALTER STATISTICS ' || name || ' SET STATISTICS ' || (pg_catalog.to_jsonb(s) ->> 'stxstattarget'))
FROM pg_catalog.pg_statistic_ext s, pg_catalog.format('%s.%I', s.stxnamespace::regnamespace, s.stxname) name
WHERE s.stxrelid = ANY ($OIDS) AND pg_catalog.pg_has_role(s.stxowner, 'USAGE')
  AND pg_catalog.has_schema_privilege(s.stxnamespace, 'CREATE')
  AND pg_catalog.has_schema_privilege(s.stxowner, s.stxnamespace, 'CREATE')
ORDER BY s.oid;
