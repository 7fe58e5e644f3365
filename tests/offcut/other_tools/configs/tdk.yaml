default_config:
  mode: KEEP
  insert_batch_size: 5_000
tables:
  - table_name_with_schema: main.orders
    <<: &tenth
      target_ratio: 0.1
    filter: status = 'delivered'
  - table_name_with_schema: main.sessions
    <<: *tenth
metadata:
  tables:
    - table_name_with_schema: main.sessions
      foreign_keys:
        sessions_customer:
          referred_schema: main
          referred_table: customers
          columns:
            - {column: customer_id, referred_column: id}
schema_creation_mode: DROP_AND_CREATE
cycle_resolution_strategy: DEFER_FOREIGN_KEY
global_seed: 7
safety_mode: RELAXED
