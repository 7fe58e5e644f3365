-- The shop of shop.postgres.sql for SQLite: the same tables, indexes and row counts. Same rows on every run.
--
--   sqlite3 -bail -cmd '.parameter set @scale 1' NEW_FILE < shop.sqlite.sql

BEGIN;
CREATE TEMP TABLE size AS
SELECT CAST(round(100000 * @scale) AS INT) AS customers, CAST(round(1000000 * @scale) AS INT) AS orders,
       CAST(round(50000 * @scale) AS INT) AS products, CAST(round(4000000 * @scale) AS INT) AS events,
       CAST(round(200000 * @scale) AS INT) AS reviews;

-- For each i, four repeatable random numbers (each a square modulo the prime 2^31 - 1) and 32 hexadecimal digits.
CREATE TEMP TABLE numbers (i INTEGER PRIMARY KEY, x, a AS (x * x % 2147483647) STORED, b AS ((a * a + 1) % 2147483647) STORED,
  c AS ((b * b + 2) % 2147483647) STORED, d AS ((c * c + 3) % 2147483647) STORED, noise AS (printf('%08x%08x%08x%08x', d, c, b, x)));
WITH RECURSIVE s (i, x) AS (SELECT 1, 123456789 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM s, size WHERE i < max(events, 500))
INSERT INTO numbers (i, x) SELECT * FROM s;

CREATE TABLE countries (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO countries SELECT i, 'Country ' || i FROM numbers WHERE i <= 200;

CREATE TABLE customers (id INTEGER PRIMARY KEY, country_id INT NOT NULL REFERENCES countries, email TEXT UNIQUE, full_name TEXT,
  bucket INT, referred_by INT, default_address_id INT, created_at TEXT);
INSERT INTO customers
SELECT i, a % 200 + 1, 'user' || i || '@example.com', 'Name ' || substr(noise, 1, 10), b % 100 + 1,
       iif(i > 10 AND i % 5 = 0, c % (i - 1) + 1, NULL), 2 * i, datetime('2022-01-01', (7 * i) || ' minutes')
FROM size, numbers WHERE i <= customers;

CREATE TABLE addresses (id INTEGER PRIMARY KEY, customer_id INT NOT NULL REFERENCES customers, street TEXT, city TEXT, postcode TEXT);
INSERT INTO addresses
SELECT i, (i + 1) / 2, i || ' ' || substr(noise, -12) || ' Street', 'City ' || (a % 5000 + 1), printf('%05d', b % 99999 + 1)
FROM size, numbers WHERE i <= 2 * customers;

CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO categories SELECT i, 'Category ' || i FROM numbers WHERE i <= 500;

CREATE TABLE products (sku TEXT PRIMARY KEY NOT NULL, category_id INT NOT NULL REFERENCES categories, name TEXT, description TEXT, price REAL);
INSERT INTO products
SELECT printf('SKU-%08d', i), d % 500 + 1, 'Product ' || substr(noise, 1, 16), replace('......', '.', noise), (c % 50000 + 1) / 100.0
FROM size, numbers WHERE i <= products;

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INT NOT NULL REFERENCES customers, status TEXT, total REAL, note TEXT, placed_at TEXT);
INSERT INTO orders
SELECT i, a % customers + 1, CASE b % 4 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' WHEN 2 THEN 'shipped' ELSE 'returned' END,
       (c % 200000 + 1) / 100.0, noise, datetime('2023-01-01', i || ' minutes')
FROM size, numbers WHERE i <= orders;

CREATE TABLE order_items (order_id INT NOT NULL REFERENCES orders, line INT NOT NULL, sku TEXT NOT NULL REFERENCES products,
  quantity INT, unit_price REAL, PRIMARY KEY (order_id, line));
INSERT INTO order_items
SELECT (i + 2) / 3, (i - 1) % 3 + 1, printf('SKU-%08d', b % products + 1), c % 9 + 1, (d % 50000 + 1) / 100.0
FROM size, numbers WHERE i <= 3 * orders;

CREATE TABLE payments (id TEXT PRIMARY KEY NOT NULL, order_id INT NOT NULL REFERENCES orders, amount REAL, method TEXT, paid_at TEXT);
INSERT INTO payments
SELECT noise, i, (c % 200000 + 1) / 100.0, CASE d % 3 WHEN 0 THEN 'card' WHEN 1 THEN 'transfer' ELSE 'voucher' END,
       datetime('2023-01-01', (i + 5) || ' minutes')
FROM size, numbers WHERE i <= orders;

CREATE TABLE returns (id INTEGER PRIMARY KEY, order_id INT NOT NULL, line INT NOT NULL, reason TEXT,
  FOREIGN KEY (order_id, line) REFERENCES order_items);
INSERT INTO returns SELECT i, 20 * i, i % 3 + 1, 'Reason ' || noise FROM size, numbers WHERE i <= orders / 20;

CREATE TABLE reviews (id INTEGER PRIMARY KEY, customer_id INT NOT NULL REFERENCES customers, sku TEXT NOT NULL REFERENCES products,
  flagged_by INT, stars INT, body TEXT);
INSERT INTO reviews
SELECT i, c % customers + 1, printf('SKU-%08d', a % products + 1), iif(i % 4 = 0, b % customers + 1, NULL), d % 5 + 1,
       replace('....', '.', noise)
FROM size, numbers WHERE i <= reviews;

CREATE TABLE events (id INTEGER PRIMARY KEY, customer_id INT NOT NULL REFERENCES customers, kind TEXT, payload TEXT, happened_at TEXT);
INSERT INTO events
SELECT i, d % customers + 1, CASE a % 4 WHEN 0 THEN 'view' WHEN 1 THEN 'click' WHEN 2 THEN 'search' ELSE 'login' END,
       json_object('path', '/p/' || (b % 9999 + 1), 'session', noise), datetime('2023-01-01', (15 * i) || ' seconds')
FROM size, numbers WHERE i <= events;

-- returns and the sku columns have no index on their keys, as many real tables have none.
CREATE INDEX addresses_customer ON addresses (customer_id);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE INDEX payments_order ON payments (order_id);
CREATE INDEX reviews_customer ON reviews (customer_id);
CREATE INDEX events_customer ON events (customer_id);
ANALYZE main;
COMMIT;
