-- Each partitioned relation: the columns of its key, its own bounds, and those of its partitions unless they take any row.
SELECT p.partrelid,
       ARRAY(SELECT d.objsubid FROM pg_catalog.pg_depend d
             WHERE d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = p.partrelid AND d.objsubid > 0
               AND d.refobjid = p.partrelid AND d.deptype = 'i'),
       coalesce(pg_catalog.pg_get_partition_constraintdef(p.partrelid), 'true'),
       CASE WHEN p.partdefid = 0 AND p.partstrat <> 'h' THEN
            (SELECT pg_catalog.string_agg(pg_catalog.pg_get_partition_constraintdef(i.inhrelid), ' OR ')
             FROM pg_catalog.pg_inherits i WHERE i.inhparent = p.partrelid) END
FROM pg_catalog.pg_partitioned_table p;

-- The checks of each column's domain, and of the domains under it.
WITH RECURSIVE typed (relid, number, type) AS (
    SELECT a.attrelid, a.attnum, a.atttypid FROM pg_catalog.pg_attribute a
    WHERE a.attrelid >= 16384 AND a.attnum > 0 AND a.atttypid >= 16384
    UNION ALL
    SELECT typed.relid, typed.number, t.typbasetype FROM typed JOIN pg_catalog.pg_type t ON t.oid = typed.type
    WHERE t.typtype = 'd')
SELECT typed.relid, typed.number, k.conname, pg_catalog.pg_get_expr(k.conbin, 0)
FROM typed JOIN pg_catalog.pg_constraint k ON k.contypid = typed.type AND k.contype = 'c'
ORDER BY k.conname;
