-- All that DROP ... CASCADE of some relations would take: what depends on them, and the wholes of which that is a part.
WITH RECURSIVE gone (classid, objid) AS (
    SELECT 'pg_catalog.pg_class'::regclass::oid, pg_catalog.unnest($OIDS)
  UNION
    SELECT next.* FROM gone, LATERAL (
        SELECT d.classid, d.objid FROM pg_catalog.pg_depend d WHERE (d.refclassid, d.refobjid) = (gone.classid, gone.objid)
      UNION ALL
        SELECT d.refclassid, d.refobjid FROM pg_catalog.pg_depend d
        WHERE (d.classid, d.objid) = (gone.classid, gone.objid) AND d.deptype = 'i' AND d.objsubid = 0
    ) next
)
SELECT classid, objid FROM gone;
