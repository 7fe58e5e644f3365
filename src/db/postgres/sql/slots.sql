-- Logical replication: the slots that this database subscribes to (true), and those that it feeds (false).
SELECT true, s.subslotname FROM pg_catalog.pg_subscription s JOIN pg_catalog.pg_database d ON d.oid = s.subdbid
WHERE d.datname = pg_catalog.current_database() AND s.subslotname IS NOT NULL
UNION ALL
SELECT false, r.slot_name FROM pg_catalog.pg_get_replication_slots() r JOIN pg_catalog.pg_database d ON d.oid = r.datoid
WHERE d.datname = pg_catalog.current_database();
