-- The triggers that are enabled. Before version 15, only a superuser may disable the copies that
-- partitions get of their table's row triggers, so there the trigger itself is dropped.
SELECT pg_catalog.format('trigger %I of %s', tgname, name),
       pg_catalog.format(CASE WHEN has_copies THEN 'DROP TRIGGER %2$I ON %1$s;' ELSE 'ALTER TABLE ONLY %s DISABLE TRIGGER %I;' END, name, tgname),
       CASE WHEN has_copies THEN pg_catalog.format('%s; COMMENT ON TRIGGER %I ON %s IS %L;',
            pg_catalog.pg_get_triggerdef(t.oid), tgname, name, pg_catalog.obj_description(t.oid, 'pg_trigger')) ELSE '' END ||
       pg_catalog.format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I;', name, CASE tgenabled WHEN 'R' THEN 'REPLICA' WHEN 'A' THEN 'ALWAYS' END, tgname)
FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_class c ON c.oid = t.tgrelid,
     LATERAL (SELECT c.oid::regclass, c.relkind = 'p' AND t.tgtype & 1 <> 0
                     AND pg_catalog.current_setting('server_version_num')::int < 150000) x (name, has_copies)
WHERE t.tgrelid = ANY ($OIDS) AND NOT t.tgisinternal AND t.tgenabled <> 'D';
