-- Of the tables that this session has locked, those that were altered or created after the snapshot.
WITH locked AS (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() AND relation >= 16384)
$ALTERED
UNION ALL
SELECT relation FROM locked
WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = relation)
  AND (pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)).type IN ('table', 'materialized view')
  AND COALESCE(pg_catalog.pg_partition_root(relation) = relation, true)
