-- What a shrink must take away and put back, or leave alone. The subset is customer 1.
CREATE DOMAIN positive AS int;
CREATE TABLE customer (id int PRIMARY KEY WITH (fillfactor = 70), email varchar(40) NOT NULL, level positive,
    CONSTRAINT one_email UNIQUE (email) INCLUDE (level));
INSERT INTO customer SELECT g, 'c' || g, -g FROM generate_series(1, 3) g;
ALTER DOMAIN positive ADD CONSTRAINT above_zero CHECK (VALUE > 0) NOT VALID;
COMMENT ON CONSTRAINT above_zero ON DOMAIN positive IS 'new rows only';
ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON customer USING (email = current_user);
GRANT SELECT (email), INSERT ON customer TO PUBLIC;

-- Large enough for its indexes to be built afresh, where that loses nothing.
CREATE TABLE purchase (id int CONSTRAINT "purchase's key" PRIMARY KEY, customer_id int NOT NULL, a int NOT NULL, b int, c int,
    d int, e int, f int, state varchar(9), CONSTRAINT later UNIQUE (d) DEFERRABLE INITIALLY DEFERRED,
    CONSTRAINT plain UNIQUE (e) WITH (fillfactor = 60), CONSTRAINT remarked UNIQUE (f)) WITH (fillfactor = 80);
INSERT INTO purchase SELECT g, g % 3 + 1, g, g, g, g, g, g, 'new' FROM generate_series(1, 7500) g;
ALTER TABLE purchase ADD CONSTRAINT "Buyer" FOREIGN KEY (customer_id) REFERENCES customer ON DELETE CASCADE DEFERRABLE,
    ADD CONSTRAINT large CHECK (b > 100) NOT VALID, ADD CONSTRAINT known CHECK (state IN ('new', 'paid')) NOT VALID;
CREATE UNIQUE INDEX replica ON purchase (a);
CREATE INDEX clustered ON purchase (b DESC NULLS LAST);
CREATE INDEX noted ON purchase (c);
CREATE INDEX hashed ON purchase USING hash (c);
CREATE INDEX partial ON purchase (c) WHERE state IN ('new', 'paid');
CREATE INDEX computed ON purchase ((c + 1));
ALTER INDEX computed ALTER 1 SET STATISTICS 7;
ALTER TABLE purchase REPLICA IDENTITY USING INDEX replica, CLUSTER ON clustered;
COMMENT ON INDEX noted IS 'an index';
COMMENT ON CONSTRAINT remarked ON purchase IS 'a key';
COMMENT ON CONSTRAINT "Buyer" ON purchase IS E'it''s \\ a link';
COMMENT ON CONSTRAINT large ON purchase IS 'a check';
-- It rests on the primary key.
CREATE VIEW grouped AS SELECT id, state FROM purchase GROUP BY id;
CREATE PUBLICATION feed FOR TABLE purchase;

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'a trigger fired'; END $$;
CREATE TRIGGER always BEFORE INSERT ON purchase FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER replica AFTER INSERT ON purchase EXECUTE FUNCTION refuse();
CREATE TRIGGER off AFTER INSERT ON purchase EXECUTE FUNCTION refuse();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON purchase INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE purchase ENABLE ALWAYS TRIGGER always, ENABLE REPLICA TRIGGER replica, DISABLE TRIGGER off;
CREATE RULE nothing AS ON INSERT TO purchase DO INSTEAD NOTHING;

-- Partitions that brought their own names for their table's key, and that share its trigger.
CREATE TABLE visit (id int PRIMARY KEY, customer_id int NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE visit_old PARTITION OF visit (CONSTRAINT its_own FOREIGN KEY (customer_id) REFERENCES customer) FOR VALUES FROM (0) TO (5000);
ALTER TABLE visit ADD FOREIGN KEY (customer_id) REFERENCES customer;
COMMENT ON CONSTRAINT its_own ON visit_old IS 'attached';
CREATE TABLE review (visit_id int REFERENCES visit);
CREATE TABLE visit_new PARTITION OF visit DEFAULT;
CREATE INDEX ON visit_new (customer_id);
INSERT INTO visit SELECT g, g % 3 + 1 FROM generate_series(1, 7500) g;
INSERT INTO review SELECT generate_series(1, 9);
CREATE TRIGGER shared AFTER INSERT ON visit FOR EACH ROW EXECUTE FUNCTION refuse();
COMMENT ON TRIGGER shared ON visit IS 'on each partition';

-- A parent that keeps its rows, with a check that its child's rows break.
CREATE TABLE thing (customer_id int, weight int);
CREATE UNLOGGED TABLE parcel (FOREIGN KEY (customer_id) REFERENCES customer) INHERITS (thing);
INSERT INTO thing VALUES (3, 1);
INSERT INTO parcel VALUES (1, -1), (3, -3);
ALTER TABLE thing ADD CHECK (weight > 0) NOT VALID;
CREATE MATERIALIZED VIEW things AS SELECT * FROM thing;
CREATE FUNCTION weights() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT weight FROM public.things';
CREATE MATERIALIZED VIEW hidden AS SELECT weights() AS weight;
CREATE MATERIALIZED VIEW unfilled AS SELECT * FROM customer WITH NO DATA;
