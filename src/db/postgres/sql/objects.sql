-- The objects that stand by themselves, other than schemas and extensions, with their kinds and full names.
SELECT d.classid, d.objid, o.type, o.identity
FROM (SELECT d.classid, d.objid FROM pg_catalog.pg_depend d
      WHERE d.objid >= 16384 AND d.objsubid = 0
        AND d.classid = ANY ('{pg_class, pg_type, pg_proc, pg_collation, pg_conversion, pg_cast, pg_operator, pg_opclass,
                               pg_opfamily, pg_ts_config, pg_ts_dict, pg_ts_parser, pg_ts_template, pg_event_trigger}'::regclass[])
      GROUP BY 1, 2 HAVING NOT pg_catalog.bool_or(d.deptype IN ('i', 'e'))) d,
     pg_catalog.pg_identify_object(d.classid, d.objid, 0) o
WHERE o.type NOT IN ('index', 'toast table') AND o.identity IS NOT NULL
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = d.objid AND c.tableoid = d.classid AND c.relispartition);
