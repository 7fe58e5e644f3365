SELECT DISTINCT table_schema FROM information_schema.key_column_usage
WHERE referenced_table_schema = :database AND table_schema NOT IN (:database, 'information_schema', 'performance_schema', 'sys')
