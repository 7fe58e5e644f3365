-- Everything that a CREATE statement made, oldest first. Names that start with sqlite_ are SQLite's own.
SELECT type, name, tbl_name, sql
FROM main.sqlite_schema
WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
ORDER BY rowid
