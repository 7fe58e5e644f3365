-- The shop of shop.postgres.sql for MySQL and MariaDB: the same tables and row counts, in one database.
-- Same rows on every run.
--
--   mysql --init-command='SET @scale = 1' EMPTY_DATABASE < shop.mysql.sql

SET @customers = CAST(100000 * @scale AS SIGNED), @orders = CAST(1000000 * @scale AS SIGNED),
    @products = CAST(50000 * @scale AS SIGNED), @events = CAST(4000000 * @scale AS SIGNED),
    @reviews = CAST(200000 * @scale AS SIGNED);
SET @most = GREATEST(@events, 500);
SET foreign_key_checks = 0, time_zone = '+00:00';

-- For each i, four repeatable random numbers and 32 hexadecimal digits.
CREATE TABLE digits (d int);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE thousand (n bigint PRIMARY KEY) SELECT x.d * 100 + y.d * 10 + z.d AS n FROM digits x, digits y, digits z;
CREATE TABLE numbers (i bigint NOT NULL, a bigint, b bigint, c bigint, d bigint, noise char(32) CHARACTER SET ascii) ENGINE MyISAM;
INSERT INTO numbers (i, noise)
SELECT high.n * 1000 + low.n + 1, LEFT(SHA2(high.n * 1000 + low.n, 256), 32)
FROM (SELECT x.n * 1000 + y.n AS n FROM thousand x, thousand y WHERE x.n * 1000000 < @most) high, thousand low
WHERE high.n * 1000 < @most ORDER BY 1;
UPDATE numbers SET a = CONV(MID(noise, 1, 8), 16, 10), b = CONV(MID(noise, 9, 8), 16, 10),
                   c = CONV(MID(noise, 17, 8), 16, 10), d = CONV(MID(noise, 25, 8), 16, 10);

CREATE TABLE countries (id int PRIMARY KEY, name varchar(40));
INSERT INTO countries SELECT i, CONCAT('Country ', i) FROM numbers WHERE i <= 200;

CREATE TABLE customers (id bigint PRIMARY KEY, country_id int NOT NULL, email varchar(80) UNIQUE, full_name varchar(80),
  bucket int, referred_by bigint, default_address_id bigint, created_at timestamp NULL,
  FOREIGN KEY (country_id) REFERENCES countries (id));
INSERT INTO customers
SELECT i, a % 200 + 1, CONCAT('user', i, '@example.com'), CONCAT('Name ', LEFT(noise, 10)), b % 100 + 1,
       IF(i > 10 AND i % 5 = 0, c % (i - 1) + 1, NULL), 2 * i, '2022-01-01' + INTERVAL 7 * i MINUTE
FROM numbers WHERE i <= @customers;

CREATE TABLE addresses (id bigint PRIMARY KEY, customer_id bigint NOT NULL, street varchar(80), city varchar(40),
  postcode varchar(10), FOREIGN KEY (customer_id) REFERENCES customers (id));
INSERT INTO addresses
SELECT i, (i + 1) DIV 2, CONCAT(i, ' ', RIGHT(noise, 12), ' Street'), CONCAT('City ', a % 5000 + 1), LPAD(b % 99999 + 1, 5, '0')
FROM numbers WHERE i <= 2 * @customers;

CREATE TABLE categories (id int PRIMARY KEY, name varchar(40));
INSERT INTO categories SELECT i, CONCAT('Category ', i) FROM numbers WHERE i <= 500;

CREATE TABLE products (sku varchar(12) PRIMARY KEY, category_id int NOT NULL, name varchar(40), description text,
  price decimal(10, 2), FOREIGN KEY (category_id) REFERENCES categories (id));
INSERT INTO products
SELECT CONCAT('SKU-', LPAD(i, 8, '0')), d % 500 + 1, CONCAT('Product ', LEFT(noise, 16)), REPEAT(noise, 6), (c % 50000 + 1) / 100
FROM numbers WHERE i <= @products;

CREATE TABLE orders (id bigint PRIMARY KEY, customer_id bigint NOT NULL, status varchar(10), total decimal(12, 2),
  note varchar(40), placed_at timestamp NULL, FOREIGN KEY (customer_id) REFERENCES customers (id));
INSERT INTO orders
SELECT i, a % @customers + 1, ELT(b % 4 + 1, 'new', 'paid', 'shipped', 'returned'), (c % 200000 + 1) / 100, noise,
       '2023-01-01' + INTERVAL i MINUTE
FROM numbers WHERE i <= @orders;

CREATE TABLE order_items (order_id bigint, line smallint, sku varchar(12) NOT NULL, quantity int, unit_price decimal(10, 2),
  PRIMARY KEY (order_id, line), FOREIGN KEY (order_id) REFERENCES orders (id), FOREIGN KEY (sku) REFERENCES products (sku));
INSERT INTO order_items
SELECT (i + 2) DIV 3, (i - 1) % 3 + 1, CONCAT('SKU-', LPAD(b % @products + 1, 8, '0')), c % 9 + 1, (d % 50000 + 1) / 100
FROM numbers WHERE i <= 3 * @orders;

CREATE TABLE payments (id binary(16) PRIMARY KEY, order_id bigint NOT NULL, amount decimal(12, 2), method varchar(10),
  paid_at timestamp NULL, FOREIGN KEY (order_id) REFERENCES orders (id));
INSERT INTO payments
SELECT UNHEX(noise), i, (c % 200000 + 1) / 100, ELT(d % 3 + 1, 'card', 'transfer', 'voucher'), '2023-01-01' + INTERVAL i + 5 MINUTE
FROM numbers WHERE i <= @orders ORDER BY 1;

CREATE TABLE returns (id bigint PRIMARY KEY, order_id bigint NOT NULL, line smallint NOT NULL, reason varchar(80),
  FOREIGN KEY (order_id, line) REFERENCES order_items (order_id, line));
INSERT INTO returns SELECT i, 20 * i, i % 3 + 1, CONCAT('Reason ', noise) FROM numbers WHERE i <= @orders DIV 20;

CREATE TABLE reviews (id bigint PRIMARY KEY, customer_id bigint NOT NULL, sku varchar(12) NOT NULL, flagged_by bigint,
  stars smallint, body text, FOREIGN KEY (customer_id) REFERENCES customers (id), FOREIGN KEY (sku) REFERENCES products (sku));
INSERT INTO reviews
SELECT i, c % @customers + 1, CONCAT('SKU-', LPAD(a % @products + 1, 8, '0')), IF(i % 4 = 0, b % @customers + 1, NULL),
       d % 5 + 1, REPEAT(noise, 4)
FROM numbers WHERE i <= @reviews;

CREATE TABLE events (id bigint PRIMARY KEY, customer_id bigint NOT NULL, kind varchar(10), payload json,
  happened_at timestamp NULL, FOREIGN KEY (customer_id) REFERENCES customers (id));
INSERT INTO events
SELECT i, d % @customers + 1, ELT(a % 4 + 1, 'view', 'click', 'search', 'login'),
       JSON_OBJECT('path', CONCAT('/p/', b % 9999 + 1), 'session', noise), '2023-01-01' + INTERVAL 15 * i SECOND
FROM numbers WHERE i <= @events;

DROP TABLE digits, thousand, numbers;
ANALYZE TABLE countries, customers, addresses, categories, products, orders, order_items, payments, returns, reviews, events;
