-- Tables, each with its number and whether row-level security is enabled and forced. Then one of its policies, if it
-- has any: the name, whether it is permissive, and the statements that create it.
SELECT c.oid::regclass, c.oid, c.relrowsecurity, c.relforcerowsecurity, pg_catalog.quote_ident(p.polname), p.polpermissive,
       'CREATE POLICY ' || pg_catalog.quote_ident(p.polname) || pg_catalog.format(' ON %s AS %s FOR %s TO %s%s%s;%s',
           c.oid::regclass, CASE WHEN p.polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
           CASE p.polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
           (SELECT pg_catalog.string_agg(CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
            FROM pg_catalog.unnest(p.polroles) grantee),
           ' USING (' || pg_catalog.pg_get_expr(p.polqual, p.polrelid) || ')',
           ' WITH CHECK (' || pg_catalog.pg_get_expr(p.polwithcheck, p.polrelid) || ')',
           'COMMENT ON POLICY ' || pg_catalog.quote_ident(p.polname) || ' ON ' || c.oid::regclass || ' IS '
               || pg_catalog.quote_literal(pg_catalog.obj_description(p.oid, 'pg_policy')))
FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_policy p ON p.polrelid = c.oid
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't';
