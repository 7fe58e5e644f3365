-- Of some partitioned tables, those that have gained a partition that the snapshot has as a table of its own.
SELECT root FROM pg_catalog.unnest($OIDS) root, pg_catalog.pg_partition_tree(root) member
WHERE member.level > 0 AND (SELECT NOT c.relispartition FROM pg_catalog.pg_class c WHERE c.oid = member.relid)
