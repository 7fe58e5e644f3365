-- The key columns of a table's indexes. An expression has no name.
SELECT i.name, i."unique", i.origin = 'pk', i.partial, c.name, upper(c.coll)
FROM pragma_index_list(?1, 'main') i, pragma_index_xinfo(i.name, 'main') c
WHERE c.key
ORDER BY i.seq DESC, c.seqno
