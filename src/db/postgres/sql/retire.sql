-- Statements that take some objects out of the way without dropping them. Each row has a label, the statement, and
-- for an object that is moved to another schema: its catalog, its number and the name of that schema.
-- Routines come first, as their signatures may name the tables and types. $OIDS are relations.
WITH movable (step, classid, objid, namespace, target) AS (
    SELECT 1, tableoid, oid, pronamespace, 'ROUTINE ' || oid::regprocedure FROM pg_catalog.pg_proc WHERE oid = ANY ($ROUTINES)
  UNION ALL
    SELECT 2, tableoid, oid, relnamespace, 'TABLE ' || oid::regclass FROM pg_catalog.pg_class
    WHERE oid = ANY ($OIDS) AND relkind IN ('r', 'p', 'v', 'm', 'f')
  UNION ALL
    SELECT 3, tableoid, oid, typnamespace, 'TYPE ' || oid::regtype FROM pg_catalog.pg_type
    WHERE oid = ANY ($TYPES) AND typtype IN ('d', 'e')
  UNION ALL
    SELECT 3, tableoid, oid, collnamespace, pg_catalog.format('COLLATION %s.%I', collnamespace::regnamespace, collname)
    FROM pg_catalog.pg_collation WHERE oid = ANY ($COLLATIONS)
)
SELECT target, pg_catalog.format('ALTER %s SET SCHEMA offcut_retired_%s', target, namespace), classid, objid,
       'offcut_retired_' || namespace, step
FROM movable
UNION ALL
-- The name of a statistics object stays in its schema.
SELECT stxname::text, pg_catalog.format('DROP STATISTICS %s.%I', stxnamespace::regnamespace, stxname), NULL, NULL, NULL, 0
FROM pg_catalog.pg_statistic_ext WHERE stxrelid = ANY ($OIDS)
UNION ALL
-- A retired table must not constrain one that stays.
SELECT conname::text, pg_catalog.format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), NULL, NULL, NULL, 0
FROM pg_catalog.pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY ($OIDS) AND confrelid <> ALL ($OIDS)
ORDER BY 6, 4;
