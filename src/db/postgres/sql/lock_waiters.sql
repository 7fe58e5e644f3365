-- The table that another session waits for, and which of the sessions $PIDS holds it up. Only ACCESS EXCLUSIVE
-- conflicts with a reader's locks. The CONCURRENTLY commands wait for a reader's whole transaction instead.
-- pg_blocking_pids() would miss the recovery process of a standby.
WITH locks AS MATERIALIZED (SELECT * FROM pg_catalog.pg_locks)
SELECT holder.pid, n.nspname, c.relname
FROM locks waiter
JOIN locks holder ON holder.granted AND holder.pid = ANY ($PIDS)
     AND (waiter.mode = 'AccessExclusiveLock' AND holder.database = waiter.database AND holder.relation = waiter.relation
          OR holder.virtualxid = waiter.virtualxid)
CROSS JOIN LATERAL (SELECT COALESCE(waiter.relation, pg_catalog.min(own.relation)) AS oid FROM locks own
                    WHERE own.pid = waiter.pid AND own.mode = 'ShareUpdateExclusiveLock') awaited
LEFT JOIN pg_catalog.pg_index i ON i.indexrelid = awaited.oid
LEFT JOIN pg_catalog.pg_class c ON c.oid = COALESCE(i.indrelid, awaited.oid)
LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE NOT waiter.granted AND waiter.pid <> ALL ($PIDS)
