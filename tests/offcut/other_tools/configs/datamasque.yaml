version: "1.0"
tasks:
  - type: subset
    mode: in_place
    defaults:
      target_percent: 10
      batch_size: 5_000
    include:
      - glob: main.order*
      - table: main.payments
        target_percent: 5
    skip:
      - table: main.countries
    truncate:
      - regex: main\.sess.*
