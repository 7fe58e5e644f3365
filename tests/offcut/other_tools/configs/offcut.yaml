from: ${PROD_URL}
to: [postgres://localhost/dev, dev.sql.zst]
seed: 42
targets:
  - table: customers
    where: country_id = 7
    percent: 50
  - {table: orders, rows: 100, order_by: placed_at desc}
filters:
  - {column: customer_id, where: customer_id <> 13}
gather_filters:
  - {glob: "pay*", where: amount_cents > 100}
match: any
whole: [countries, "cat*"]
empty: [sessions]
drop: [{regex: '^schema_.*'}]
others: related
cycles: keep
links:
  - {child: customers, columns: [referred_by], gather: never, optional: true}
  - {child: orders, columns: [customer_id], limit: 10, order_by: placed_at desc}
sql: {after: [SELECT 1]}
