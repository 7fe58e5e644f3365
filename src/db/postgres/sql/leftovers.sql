-- Statements that drop what an unfinished run created. Objects are known by number, so none that was made since
-- under the same name is touched.
SELECT pg_catalog.format('DROP %s IF EXISTS %s CASCADE', CASE o.type WHEN 'statistics object' THEN 'statistics'
                         WHEN 'foreign-data wrapper' THEN 'foreign data wrapper' ELSE o.type END, o.identity)
FROM offcut_unfinished.created c, pg_catalog.pg_identify_object(c.classid, c.objid, 0) o
WHERE o.identity IS NOT NULL AND o.identity !~ '^offcut_unfinished([.]|$)'
  AND o.type !~ '^(default value|table constraint|domain constraint|index|rule|trigger|(operator|function) of)'
ORDER BY o.type = 'schema', c.objid DESC;
