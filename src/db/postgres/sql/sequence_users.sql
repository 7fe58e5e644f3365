-- The integer columns that sequences fill, as their owners or in their defaults.
SELECT used.sequence, s.seqincrement, c.oid, pg_catalog.format('%I.%I', n.nspname, c.relname), pg_catalog.quote_ident(a.attname)
FROM (SELECT d.objid, d.refobjid, d.refobjsubid FROM pg_catalog.pg_depend d
      WHERE d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = ANY ($OIDS) AND d.refobjsubid > 0
      UNION
      SELECT d.refobjid, f.adrelid, f.adnum FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_attrdef f ON f.oid = d.objid
      WHERE d.classid = 'pg_catalog.pg_attrdef'::regclass AND d.refclassid = 'pg_catalog.pg_class'::regclass
        AND d.refobjid = ANY ($OIDS)
     ) used (sequence, relid, number)
JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (used.relid, used.number)
JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
JOIN pg_catalog.pg_sequence s ON s.seqrelid = used.sequence
WHERE (t.oid IN (20, 21, 23, 1700) OR t.typbasetype IN (20, 21, 23)) AND c.relkind IN ('r', 'p')
ORDER BY 4, 5;
