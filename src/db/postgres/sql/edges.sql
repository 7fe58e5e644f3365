-- What depends on what; whether as a part of it; and whether the dependent is a foreign key or a plain view's query.
SELECT d.classid, d.objid, d.refclassid, d.refobjid, pg_catalog.bool_or(d.deptype IN ('a', 'i', 'P', 'S')),
       (d.classid, d.objid) IN (SELECT k.tableoid, k.oid FROM pg_catalog.pg_constraint k WHERE k.contype = 'f'
                                UNION ALL
                                SELECT r.tableoid, r.oid FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_class c ON c.oid = r.ev_class
                                WHERE r.rulename = '_RETURN' AND c.relkind = 'v')
FROM pg_catalog.pg_depend d WHERE d.objid >= 16384 AND d.refobjid >= 16384
GROUP BY 1, 2, 3, 4 ORDER BY 2, 4;
