-- The materialized views that may hold rows of these tables, each after those that it reads. One that calls a function
-- which may read anything comes after all others.
WITH RECURSIVE lineage (oid) AS (
    SELECT pg_catalog.unnest($OIDS)
  UNION
    SELECT i.inhparent FROM lineage l JOIN pg_catalog.pg_inherits i ON i.inhrelid = l.oid
), reads (view, classid, objid) AS (
    SELECT DISTINCT r.ev_class, d.refclassid, d.refobjid
    FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d ON (d.classid, d.objid) = ('pg_catalog.pg_rewrite'::regclass, r.oid)
    WHERE r.ev_type = '1' AND r.ev_class >= 16384 AND d.refobjid <> r.ev_class
), stale (oid, opaque, depth) AS (
    SELECT oid, false, 0 FROM lineage
  UNION
    SELECT view, true, 0 FROM reads JOIN pg_catalog.pg_proc p ON (classid, objid) = ('pg_catalog.pg_proc'::regclass, p.oid)
    WHERE p.prolang > 13 AND p.provolatile <> 'i' -- not internal or C
  UNION
    SELECT view, opaque, depth + 1 FROM stale JOIN reads ON (classid, objid) = ('pg_catalog.pg_class'::regclass, stale.oid)
    WHERE depth < 500 -- Views can be made to form a cycle.
)
SELECT c.oid, c.oid::regclass FROM stale JOIN pg_catalog.pg_class c ON c.oid = stale.oid
WHERE c.relkind = 'm' AND c.relispopulated
GROUP BY c.oid ORDER BY pg_catalog.max(ARRAY[opaque::int, depth]), c.oid;
