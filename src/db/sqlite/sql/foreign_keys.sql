-- The columns of a table's foreign keys, in the order declared. `to` is NULL for the parent's primary key.
SELECT id, "table", "from", "to"
FROM pragma_foreign_key_list(?1, 'main')
ORDER BY id DESC, seq
