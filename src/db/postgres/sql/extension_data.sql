-- The tables and sequences that extensions mark as holding the user's data, each with the clause that picks its rows.
SELECT pg_catalog.format('%I.%I', n.nspname, c.relname), c.relkind = 'S',
       pg_catalog.has_table_privilege(c.oid, 'SELECT') AND pg_catalog.has_schema_privilege(n.oid, 'USAGE'),
       (SELECT pg_catalog.string_agg(pg_catalog.quote_ident(a.attname), ', ' ORDER BY a.attnum) FROM pg_catalog.pg_attribute a
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''),
       marked.condition, n.nspname, c.relname
FROM pg_catalog.pg_extension e, unnest(e.extconfig, e.extcondition) WITH ORDINALITY marked (relid, condition, place)
JOIN pg_catalog.pg_class c ON c.oid = marked.relid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
ORDER BY e.extname, marked.place;
