-- NOT VALID constraints, which old rows may break but no loaded row may. The last column is a query that finds such a
-- row: a constraint that none breaks is left alone, because the server may spell it anew when it is added again.
WITH RECURSIVE lineage (oid) AS (
    SELECT pg_catalog.unnest($OIDS)
  UNION
    SELECT i.inhparent FROM lineage l JOIN pg_catalog.pg_inherits i ON i.inhrelid = l.oid
), used (type) AS (
    SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = ANY ($OIDS) AND attnum > 0
  UNION
    SELECT part FROM used JOIN pg_catalog.pg_type t ON t.oid = used.type,
        LATERAL (VALUES (t.typbasetype), (t.typelem)
                 UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid) parts (part)
)
SELECT pg_catalog.format('constraint %I of %s', conname, owner),
       pg_catalog.format('ALTER %s DROP CONSTRAINT %I;', owner, conname),
       pg_catalog.format('ALTER %s ADD CONSTRAINT %I %s;', owner, conname, pg_catalog.pg_get_constraintdef(k.oid)),
       CASE WHEN conrelid <> 0 AND contype = 'c'
            THEN pg_catalog.format('SELECT FROM %s WHERE NOT (%s) LIMIT 1', conrelid::regclass, pg_catalog.pg_get_expr(conbin, conrelid))
            ELSE 'SELECT 1' END
FROM pg_catalog.pg_constraint k,
     LATERAL (SELECT CASE conrelid WHEN 0 THEN 'DOMAIN ' || contypid::regtype ELSE 'TABLE ' || conrelid::regclass END) x (owner)
WHERE contype IN ('c', 'n') AND NOT convalidated AND coninhcount = 0
  AND (conrelid IN (SELECT oid FROM lineage) OR contypid IN (SELECT type FROM used WHERE type <> 0))
ORDER BY k.oid;
