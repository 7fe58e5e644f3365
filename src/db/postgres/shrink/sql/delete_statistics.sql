DELETE FROM pg_catalog.pg_statistic WHERE starelid = ANY ($OIDS)
    OR starelid IN (SELECT indexrelid FROM pg_catalog.pg_index WHERE indrelid = ANY ($OIDS));
-- Before version 15 each statistics object must keep its row.
UPDATE pg_catalog.pg_statistic_ext_data SET stxdmcv = NULL
WHERE stxoid IN (SELECT oid FROM pg_catalog.pg_statistic_ext WHERE stxrelid = ANY ($OIDS));
