-- For the views of some rules: a statement that leaves only their columns, and one that gives their queries back.
-- Their grants, comments and triggers, and whatever depends on them, stay throughout.
SELECT 'the destination''s view ' || c.oid::regclass,
       pg_catalog.format('CREATE OR REPLACE VIEW %s AS SELECT %s', c.oid::regclass,
           (SELECT pg_catalog.string_agg(pg_catalog.format('NULL::%s%s AS %I', pg_catalog.format_type(a.atttypid, a.atttypmod),
                       (SELECT pg_catalog.format(' COLLATE %s.%I', l.collnamespace::regnamespace, l.collname)
                        FROM pg_catalog.pg_collation l WHERE l.oid = a.attcollation), a.attname), ', ' ORDER BY a.attnum)
            FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0)),
       pg_catalog.format('CREATE OR REPLACE VIEW %s%s AS %s', c.oid::regclass,
           ' WITH (' || pg_catalog.array_to_string(c.reloptions, ', ') || ')', pg_catalog.pg_get_viewdef(c.oid))
FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_class c ON c.oid = r.ev_class
WHERE r.oid = ANY ($OIDS) ORDER BY c.oid;
