-- How many locks one transaction can count on, whether schemas can be made, and whose the marker of an unfinished run is.
SELECT pg_catalog.current_setting('max_locks_per_transaction')::int * pg_catalog.current_setting('max_connections')::int,
       pg_catalog.has_database_privilege(pg_catalog.current_database(), 'CREATE'),
       (SELECT pg_catalog.pg_has_role(n.nspowner, 'USAGE') FROM pg_catalog.pg_namespace n WHERE n.nspname = 'offcut_unfinished');

SELECT n.nspname, c.relname FROM pg_catalog.pg_namespace n
LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f');
