SELECT grantee, privilege_type, is_grantable, '', '' FROM information_schema.schema_privileges
WHERE REPLACE(table_schema, '\\', '') = :database
UNION ALL
SELECT grantee, privilege_type, is_grantable, table_name, '' FROM information_schema.table_privileges
WHERE table_schema = :database
UNION ALL
SELECT grantee, privilege_type, is_grantable, table_name, column_name FROM information_schema.column_privileges
WHERE table_schema = :database
ORDER BY 1, 2, 4, 5
