# The migration tables of tools whose frameworks have no profile of their own.
name: migration tools
migration_tables:
  - __diesel_schema_migrations
  - __drizzle_migrations
  - __EFMigrationsHistory
  - __MigrationHistory
  - _prisma_migrations
  - _sqlx_migrations
  - alembic_version
  - atlas_schema_revisions
  - databasechangelog
  - databasechangeloglock
  - doctrine_migration_versions
  - flyway_schema_history
  - goose_db_version
  - gorp_migrations
  - knex_migrations
  - knex_migrations_lock
  - kysely_migration
  - kysely_migration_lock
  - mikro_orm_migrations
  - pgmigrations
  - phinxlog
  - refinery_schema_history
  - schema_version
  - seaql_migrations
  - SequelizeMeta
  # TypeORM
  - {table: migrations, columns: [timestamp, name], max_columns: 4}
