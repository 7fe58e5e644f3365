-- Relations, routines and types, each as GRANT names it, with its number and its owner. Then one privilege on it, if
-- it has any: the column, the privilege, the grantee, and whether it can be passed on.
WITH objects (name, oid, owner, acl, relation) AS (
    SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || oid::regclass, oid, relowner,
           COALESCE(relacl, pg_catalog.acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)), oid
    FROM pg_catalog.pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
  UNION ALL
    SELECT 'ROUTINE ' || oid::regprocedure, oid, proowner, COALESCE(proacl, pg_catalog.acldefault('f', proowner)), NULL
    FROM pg_catalog.pg_proc WHERE oid >= 16384
  UNION ALL
    SELECT 'TYPE ' || t.oid::regtype, t.oid, t.typowner, COALESCE(t.typacl, pg_catalog.acldefault('T', t.typowner)), NULL
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_class c ON c.oid = t.typrelid
    WHERE t.oid >= 16384 AND (t.typtype IN ('d', 'e', 'r') OR c.relkind = 'c')
)
SELECT o.name, o.oid, o.owner::regrole, g.attname, g.privilege_type,
       CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END, g.is_grantable
FROM objects o LEFT JOIN LATERAL (
    SELECT NULL, e.privilege_type, e.grantee, e.is_grantable
    FROM pg_catalog.aclexplode(CASE WHEN pg_catalog.cardinality(o.acl) > 0 THEN o.acl END) e
  UNION ALL
    SELECT pg_catalog.quote_ident(a.attname), e.privilege_type, e.grantee, e.is_grantable
    FROM pg_catalog.pg_attribute a, pg_catalog.aclexplode(CASE WHEN pg_catalog.cardinality(a.attacl) > 0 THEN a.attacl END) e
    WHERE a.attrelid = o.relation AND NOT a.attisdropped
) g (attname, privilege_type, grantee, is_grantable) ON true;
