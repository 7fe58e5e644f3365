SELECT table_name, column_name, column_type, collation_name, is_nullable, generation_expression, privileges,
  column_default IS NOT NULL OR extra LIKE '%auto_increment%'
FROM information_schema.columns
WHERE table_schema = :database
ORDER BY ordinal_position
