-- Keys into a table forbid TRUNCATE, and keys out of it would be checked row by row, in an order that no cycle allows.
-- They come back in the order in which they were made, so that those of partitions attach as they did.
SELECT pg_catalog.format('foreign key %I of %s', conname, conrelid::regclass),
       pg_catalog.format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname),
       pg_catalog.format('ALTER TABLE %s ADD CONSTRAINT %I %s;', conrelid::regclass, conname, pg_catalog.pg_get_constraintdef(oid))
FROM pg_catalog.pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND (conrelid = ANY ($OIDS) OR confrelid = ANY ($OIDS))
ORDER BY oid;
