name: Laravel
detect: ["{prefix}migrations", "{prefix}failed_jobs"]
migration_tables:
  - {table: migrations, columns: [migration, batch]}
metadata: ["{prefix}migrations"]
configuration: ["{prefix}permissions", "{prefix}role_has_permissions"]
sessions: ["{prefix}password_resets", "{prefix}password_reset_tokens"]
queues: ["{prefix}failed_jobs", "{prefix}job_batches"]
caches:
  - "{prefix}cache"
  - "{prefix}cache_locks"
  - "{prefix}telescope_entries"
  - "{prefix}telescope_entries_tags"
  - "{prefix}pulse_entries"
  - "{prefix}pulse_aggregates"
after_copy: php artisan optimize:clear
