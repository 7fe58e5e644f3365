SELECT relation, CASE WHEN is_free THEN pg_catalog.pg_relation_size(relation) END,
       CASE WHEN is_free THEN pg_catalog.pg_total_relation_size(relation) END
FROM (SELECT relation, relation NOT IN (SELECT l.relation FROM pg_catalog.pg_locks l
                                        WHERE l.mode = 'AccessExclusiveLock' AND l.relation IS NOT NULL) AS is_free
      FROM pg_catalog.unnest($OIDS) relation OFFSET 0) tables;
