-- The last column: whether this login may disable it.
SELECT pg_catalog.format('event trigger %I', evtname),
       pg_catalog.format('ALTER EVENT TRIGGER %I DISABLE;', evtname),
       pg_catalog.format('ALTER EVENT TRIGGER %I ENABLE %s;', evtname, CASE evtenabled WHEN 'R' THEN 'REPLICA' WHEN 'A' THEN 'ALWAYS' END),
       pg_catalog.pg_has_role(evtowner, 'USAGE')
FROM pg_catalog.pg_event_trigger WHERE evtenabled <> 'D';
