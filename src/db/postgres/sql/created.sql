-- Notes what this transaction has created, other than parts that go with their whole.
INSERT INTO offcut_unfinished.created
SELECT d.classid, d.objid FROM pg_catalog.pg_depend d
WHERE d.xmin::text = (pg_catalog.txid_current() % 4294967296)::text AND d.objsubid = 0
GROUP BY 1, 2 HAVING NOT pg_catalog.bool_or(d.deptype IN ('i', 'e'))
UNION
SELECT n.tableoid, n.oid FROM pg_catalog.pg_namespace n WHERE n.xmin::text = (pg_catalog.txid_current() % 4294967296)::text;
