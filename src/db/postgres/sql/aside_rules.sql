-- The rules that would rewrite an INSERT or an UPDATE, and row-level security that binds even the owner.
SELECT pg_catalog.format('rule %I of %s', rulename, ev_class::regclass),
       pg_catalog.format('ALTER TABLE %s DISABLE RULE %I;', ev_class::regclass, rulename),
       pg_catalog.format('ALTER TABLE %s ENABLE %s RULE %I;', ev_class::regclass,
                         CASE ev_enabled WHEN 'R' THEN 'REPLICA' WHEN 'A' THEN 'ALWAYS' END, rulename)
FROM pg_catalog.pg_rewrite WHERE ev_class = ANY ($OIDS) AND ev_enabled <> 'D'
UNION ALL
SELECT pg_catalog.format('row-level security of %s', oid::regclass),
       pg_catalog.format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY;', oid::regclass),
       pg_catalog.format('ALTER TABLE %s FORCE ROW LEVEL SECURITY;', oid::regclass)
FROM pg_catalog.pg_class WHERE oid = ANY ($OIDS) AND relforcerowsecurity;
