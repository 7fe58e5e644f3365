-- The foreign keys from or to some relations, as they were declared.
SELECT k.oid, k.conrelid, k.confrelid, k.conrelid::regclass, pg_catalog.quote_ident(k.conname), pg_catalog.pg_get_constraintdef(k.oid),
       pg_catalog.format('COMMENT ON CONSTRAINT %I ON %s IS ', k.conname, k.conrelid::regclass)
           || pg_catalog.quote_literal(pg_catalog.obj_description(k.oid, 'pg_constraint'))
FROM pg_catalog.pg_constraint k
WHERE k.contype = 'f' AND k.conparentid = 0 AND (k.conrelid = ANY ($OIDS) OR k.confrelid = ANY ($OIDS))
ORDER BY k.oid;
