SELECT d.datname, d.oid, extract(epoch FROM pg_catalog.pg_postmaster_start_time())::numeric(20, 6),
       pg_catalog.pg_is_in_recovery(), pg_catalog.pg_backend_pid()
FROM pg_catalog.pg_database d WHERE d.datname = pg_catalog.current_database();
