name: Django
detect: [django_migrations, django_content_type]
migration_tables: [django_migrations]
metadata: [django_content_type, auth_permission]
configuration: [django_site, auth_group, auth_group_permissions, django_flatpage, django_flatpage_sites]
sessions: [django_session]
queues: [django_q_ormq, background_task]
caches: [django_cache, thumbnail_kvstore]
built_in_rows:
  - {table: auth_user, where: is_superuser AND is_active, rows: 1}
