-- Foreign keys, with their parts on partitions, checks, and NOT VALID constraints: what finds each again once it was
-- dropped and added, its name, what it is on, and its comment.
WITH RECURSIVE family (oid, root) AS (
    SELECT oid, pg_catalog.format('%s %s %I', conrelid, contypid, conname) FROM pg_catalog.pg_constraint
    WHERE conparentid = 0 AND (contype = 'f' OR (contype = 'c' AND conrelid >= 16384) OR NOT convalidated)
  UNION ALL
    SELECT k.oid, f.root FROM family f JOIN pg_catalog.pg_constraint k ON k.conparentid = f.oid
)
SELECT pg_catalog.format('%s %s %s', f.root, k.conrelid, k.confrelid), pg_catalog.quote_ident(k.conname),
       CASE WHEN k.conrelid = 0 THEN 'DOMAIN ' || k.contypid::regtype ELSE k.conrelid::regclass::text END,
       pg_catalog.quote_nullable(pg_catalog.obj_description(k.oid, 'pg_constraint'))
FROM family f JOIN pg_catalog.pg_constraint k ON k.oid = f.oid;
