name: Rails
detect: [ar_internal_metadata]
migration_tables: [schema_migrations, ar_internal_metadata]
metadata: [data_migrations]
queues:
  - delayed_jobs
  - good_jobs
  - good_job_executions
  - good_job_processes
  - que_jobs
  - solid_queue_jobs
  - solid_queue_blocked_executions
  - solid_queue_claimed_executions
  - solid_queue_failed_executions
  - solid_queue_ready_executions
  - solid_queue_recurring_executions
  - solid_queue_scheduled_executions
  - solid_queue_processes
  - solid_queue_semaphores
  - solid_cable_messages
caches: [solid_cache_entries]
links:
  - {child: active_storage_attachments, columns: [blob_id], parent: active_storage_blobs}
  - {child: active_storage_variant_records, columns: [blob_id], parent: active_storage_blobs}
set:
  # Rails refuses to reset a database that is marked as production's. `key` is qualified because MySQL reserves it.
  - {table: ar_internal_metadata, column: value, value: development, where: ar_internal_metadata.key = 'environment'}
