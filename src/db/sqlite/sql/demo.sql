-- A small shop. Every value follows from its row's number, so the database is the same each time.
-- Names are put together from syllables; addresses and phone numbers are in ranges reserved for examples.

CREATE TABLE countries (
    id   INTEGER PRIMARY KEY,
    code TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL
);

CREATE TABLE customers (
    id                 INTEGER PRIMARY KEY,
    name               TEXT NOT NULL,
    email              TEXT NOT NULL UNIQUE,
    phone              TEXT,
    born_on            DATE,
    country_id         INTEGER NOT NULL REFERENCES countries,
    referred_by        INTEGER REFERENCES customers,
    -- With addresses.customer_id, a cycle.
    default_address_id INTEGER REFERENCES addresses
);

CREATE TABLE addresses (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    street      TEXT NOT NULL,
    city        TEXT NOT NULL,
    postcode    TEXT NOT NULL
);

CREATE TABLE categories (
    id        INTEGER PRIMARY KEY,
    parent_id INTEGER REFERENCES categories,
    name      TEXT NOT NULL
);

CREATE TABLE products (
    id          INTEGER PRIMARY KEY,
    category_id INTEGER NOT NULL REFERENCES categories,
    name        TEXT NOT NULL,
    price_cents INTEGER NOT NULL CHECK (price_cents > 0)
);

CREATE TABLE orders (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    address_id  INTEGER NOT NULL REFERENCES addresses,
    placed_at   DATETIME NOT NULL,
    status      TEXT NOT NULL
);

CREATE TABLE order_items (
    order_id   INTEGER NOT NULL REFERENCES orders,
    line       INTEGER NOT NULL,
    product_id INTEGER NOT NULL REFERENCES products,
    quantity   INTEGER NOT NULL,
    PRIMARY KEY (order_id, line)
);

CREATE TABLE payments (
    id           INTEGER PRIMARY KEY,
    order_id     INTEGER NOT NULL REFERENCES orders,
    amount_cents INTEGER NOT NULL
);

CREATE TABLE sessions (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER REFERENCES customers,
    ip_address  TEXT NOT NULL,
    started_at  DATETIME NOT NULL
);

CREATE TABLE schema_migrations (version TEXT PRIMARY KEY);

-- `r` is a scrambled `n`.
CREATE TEMP TABLE numbers AS
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 8000)
SELECT n, (n * 48271 % 65537) * (n * 69621 % 65539) % 1000003 AS r FROM counter;

INSERT INTO countries VALUES
    (1, 'BR', 'Brazil'), (2, 'CA', 'Canada'), (3, 'DE', 'Germany'), (4, 'IN', 'India'),
    (5, 'JP', 'Japan'), (6, 'KE', 'Kenya'), (7, 'NZ', 'New Zealand'), (8, 'PT', 'Portugal');

INSERT INTO customers
SELECT n,
       given || ' ' || family,
       lower(given || '.' || family) || n || '@example.' || ('["com","net","org"]' ->> (n % 3)),
       CASE WHEN r % 5 > 0 THEN printf('+1 %d 555 01%02d', 201 + r % 9, n % 100) END,
       date('1955-01-01', '+' || (r % 17000) || ' days'),
       1 + r % 8,
       CASE WHEN n > 1 AND r % 7 = 0 THEN 1 + r / 7 % (n - 1) END,
       n
FROM (SELECT n, r,
             substr('AlBeCaDoElFiGaHa', 1 + r % 8 * 2, 2) || substr('rimlonvetsar', 1 + r / 8 % 4 * 3, 3) AS given,
             substr('MorTelVanQuiOstPel', 1 + r / 32 % 6 * 3, 3) || substr('dakwinsethov', 1 + r / 192 % 4 * 3, 3) AS family
      FROM numbers WHERE n <= 2000);

INSERT INTO addresses
SELECT n,
       1 + (n - 1) % 2000,
       (1 + r % 240) || ' ' || ('["Sample Street","Example Road","Specimen Lane","Pattern Way"]' ->> (r % 4)),
       '["Northtown","Easton Vale","Southmere","Westwick","Middlefield"]' ->> (r / 4 % 5),
       printf('%05d', r % 100000)
FROM numbers WHERE n <= 2600;

INSERT INTO categories VALUES
    (1, NULL, 'Workshop'), (2, 1, 'Saws'), (3, 1, 'Planes'), (4, 1, 'Clamps'),
    (5, NULL, 'Timber'), (6, 5, 'Hardwood'), (7, 5, 'Softwood'), (8, 5, 'Veneer');

INSERT INTO products
SELECT n, categories.id, categories.name || ' no. ' || n, 250 + r % 9000
FROM numbers JOIN categories ON categories.id = '[2,3,4,6,7,8]' ->> (r % 6)
WHERE n <= 3000;

INSERT INTO orders
SELECT n, addresses.customer_id, addresses.id,
       datetime('2024-01-01', '+' || (n * 90 + r % 90) || ' minutes'),
       CASE WHEN r % 23 = 0 THEN 'cancelled' WHEN n > 7900 THEN 'placed' ELSE 'delivered' END
FROM numbers JOIN addresses ON addresses.id = 1 + r % 2600;

INSERT INTO order_items
SELECT n, line.value, 1 + (r + line.value * 977) % 3000, 1 + r / line.value % 4
FROM numbers, json_each('[1,2,3,4]') AS line
WHERE line.value <= 1 + r / 11 % 4
ORDER BY 1, 2;

INSERT INTO payments (order_id, amount_cents)
SELECT orders.id, sum(quantity * price_cents)
FROM orders JOIN order_items ON order_id = orders.id JOIN products ON products.id = product_id
WHERE status <> 'cancelled'
GROUP BY orders.id;

INSERT INTO sessions
SELECT n, CASE WHEN r % 3 > 0 THEN 1 + r / 3 % 2000 END, '203.0.113.' || (1 + r % 254),
       datetime('2025-04-01', '+' || (n * 7) || ' minutes')
FROM numbers WHERE n <= 5000;

INSERT INTO schema_migrations VALUES ('20240101000000'), ('20240611090000');

CREATE INDEX customers_referred_by ON customers (referred_by);
CREATE INDEX addresses_customer_id ON addresses (customer_id);
CREATE INDEX orders_customer_id ON orders (customer_id);
CREATE INDEX orders_address_id ON orders (address_id);
CREATE INDEX payments_order_id ON payments (order_id);

CREATE VIEW revenue_by_month AS
SELECT substr(placed_at, 1, 7) AS month, sum(amount_cents) / 100.0 AS revenue
FROM orders JOIN payments ON order_id = orders.id
GROUP BY 1;

ANALYZE main;
