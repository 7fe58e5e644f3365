SELECT routine_type, routine_name, '', 0 FROM information_schema.routines WHERE routine_schema = :database
UNION ALL
SELECT 'TRIGGER', trigger_name, event_object_table, action_order FROM information_schema.triggers
WHERE event_object_schema = :database
UNION ALL
SELECT 'EVENT', event_name, '', 0 FROM information_schema.events WHERE event_schema = :database
