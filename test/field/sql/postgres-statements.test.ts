import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { postgresDb, session } from "../../rigs/sql/databases.js";
import { backToVersion2 } from "../../rigs/sql/old-tables.js";
import { orderSchema, TIED, UNTIED } from "../../rigs/sql/order-cases.js";
import { Postgres } from "../../rigs/sql/postgres.js";
import { Replica } from "../../rigs/sql/replica.js";

let postgres: Postgres;
beforeAll(async () => void (postgres = await Postgres.create()));
afterAll(() => postgres.remove());

async function sites() {
  const names = [await postgres.newDatabase(), await postgres.newDatabase()];
  const [from, to] = names.map((name) => postgres.url(name));
  const replica = await Replica.between(from, to);
  const [app, hq, alpha] = [await session(from), postgresDb(from), postgresDb(to)];
  onTestFinished(() => app.end());
  const post = async (...statements: string[]) => {
    for (const sql of statements)
      await app.query("INSERT INTO public.wilco_outbox (recipient, statement) VALUES ('alpha', $1)", [sql]);
  };
  const send = (...statements: string[]) => post(...statements).then(() => replica.carry());
  const expectEqual = async (table: string) => {
    const rows = `SELECT t::text FROM ${table} t ORDER BY 1`;
    expect(await alpha.all(rows)).toEqual(await hq.all(rows));
  };
  return { names, app, replica, post, send, expectEqual, hq, alpha };
}

const plpgsql = (name: string, returns: string, body: string) =>
  `CREATE FUNCTION ${name}() RETURNS ${returns} LANGUAGE plpgsql AS $f$ BEGIN ${body}; END $f$;`;

test("a result that depends on where or when it runs fails, however it is reached", async () => {
  const { send } = await sites();
  const schema = `CREATE TABLE t (a text, d timestamptz); INSERT INTO t VALUES ('x');
    CREATE DOMAIN token AS uuid DEFAULT gen_random_uuid();
    CREATE TABLE stamped (a text, made timestamptz DEFAULT now(), id token);
    CREATE VIEW dice AS SELECT random() AS n; CREATE VIEW names AS SELECT a FROM stamped;
    CREATE MATERIALIZED VIEW rolled AS SELECT * FROM dice WITH NO DATA;
    CREATE TABLE unit (id int PRIMARY KEY); CREATE TABLE kit (unit int REFERENCES unit ON DELETE CASCADE, at date);
    ${plpgsql("touch", "trigger", "NEW.at := CURRENT_DATE; RETURN NEW")}
    ${plpgsql("audit", "trigger", "INSERT INTO stamped (a, id) VALUES ('gone', NULL); RETURN OLD")}
    ${plpgsql("said", "text", "RAISE NOTICE '%', now(); RETURN 'today'")}
    CREATE TRIGGER touched BEFORE UPDATE OF unit ON kit FOR EACH ROW EXECUTE FUNCTION touch();
    CREATE TRIGGER audited AFTER DELETE ON kit FOR EACH ROW EXECUTE FUNCTION audit();
    CREATE FUNCTION roll() RETURNS float LANGUAGE sql IMMUTABLE AS 'SELECT n FROM dice';
    CREATE FUNCTION pick(int, int) RETURNS float LANGUAGE sql AS 'SELECT random()';
    CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = pick);
    CREATE TRIGGER emptied AFTER TRUNCATE ON kit EXECUTE FUNCTION audit();
    CREATE TABLE version (random text, "user" text); CREATE TABLE empty ();`;
  expect(await send(schema)).toBeUndefined();
  for (const [sql, cause] of [
    ["INSERT INTO t (d) VALUES (pg_catalog.NOW ())", "it uses now()"],
    ["DELETE FROM t WHERE d < current_timestamp", "it uses CURRENT_TIMESTAMP"],
    ["UPDATE t SET a = current_user", "CURRENT_USER"],
    ["UPDATE t SET a = age(d)", "age()"],
    ["UPDATE t SET a = current_setting('app.user', true)", "current_setting()"],
    ["INSERT INTO stamped (a, id) VALUES ('a', NULL)", "the default of stamped.made uses now()"],
    ["INSERT INTO stamped VALUES ('a', NULL)", "the default of stamped.id uses gen_random_uuid()"],
    ["INSERT INTO stamped VALUES ('a', NULL, NULL), ('b', DEFAULT, NULL)", "now()"],
    ["INSERT INTO stamped SELECT * FROM t", "gen_random_uuid()"],
    ["UPDATE stamped SET made = DEFAULT", "now()"],
    ["COPY stamped (a, id) FROM stdin;\na\t\\N\n\\.\n", "now()"],
    ["INSERT INTO names VALUES ('a')", "now()"],
    ["INSERT INTO t (a) SELECT n FROM dice", "the view dice uses random()"],
    ["UPDATE t SET a = roll()", "random()"],
    ["PREPARE p AS INSERT INTO t (d) VALUES ($1); EXECUTE p(now())", "now()"],
    ["REFRESH MATERIALIZED VIEW rolled", "random()"],
    ["UPDATE kit SET unit = 1", "the function touch() uses CURRENT_DATE"],
    ["DELETE FROM unit", "stamped.made"],
    ["TRUNCATE unit CASCADE", "stamped.made"],
    ["UPDATE t SET a = 1 ### 2", "the function pick() uses random()"],
    ["UPDATE t SET a = xmin", "XMIN"],
    ["INSERT INTO t (d) SELECT query_start FROM pg_stat_activity", "pg_stat_activity"],
    ["ALTER TABLE t ADD COLUMN id token", "gen_random_uuid()"],
    ["CREATE TABLE copy AS SELECT clock_timestamp()", "clock_timestamp()"],
    ["ALTER TABLE t ADD made date DEFAULT now()", "now()"],
    ["CREATE TABLE late (a int, b float DEFAULT random()); INSERT INTO late VALUES (1)", "random()"],
    [
      "DO $$ BEGIN CREATE TABLE late (a int, b float DEFAULT random()); INSERT INTO late VALUES (1); END $$",
      "random()",
    ],
    ["DO $$ BEGIN EXECUTE format('INSERT INTO %I (a) VALUES (1)', 'stamped'); END $$", "now()"],
    ["INSERT INTO t VALUES ('today', 'Tomorrow 06:00')", "'tomorrow' as a time"],
    ["COPY t FROM stdin;\na\tnow\n\\.\n", "'now' as a time"],
    ["CREATE TABLE frozen (d date DEFAULT 'today')", "'today' as a time"],
  ])
    expect((await send(sql))?.reason, sql).toContain(cause);
  for (const sql of [
    "INSERT INTO stamped VALUES ('now()', date '2020-01-01' + 1, NULL); UPDATE stamped SET a = 'today' /* random() */",
    "INSERT INTO stamped SELECT * FROM stamped; INSERT INTO t SELECT said(), to_timestamp(0); SELECT now(), roll()",
    "INSERT INTO version (random, \"user\") VALUES ('a', 'b'); UPDATE kit SET at = NULL; INSERT INTO unit VALUES (1)",
    "ALTER TABLE empty ADD made date DEFAULT now(); ALTER TABLE t ALTER d SET DEFAULT now(); GRANT ALL ON t TO CURRENT_USER",
    `INSERT INTO t VALUES ${Array(50_000).fill("(NULL, NULL)").join()}`,
    "DO $$ BEGIN CREATE TABLE IF NOT EXISTS late (made date DEFAULT now()); END $$",
    "BEGIN; CREATE FUNCTION two() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 2 END; END; INSERT INTO unit VALUES (two()); COMMIT;",
  ])
    expect(await send(sql), sql).toBeUndefined();
});

test("a result that depends on a row's clock word, an object's number or the order of storage fails", async () => {
  const { send } = await sites();
  const schema = `CREATE TABLE t (n bigint, a text, iso text, doc jsonb, d date, oid int, slug text); CREATE TABLE empty ();
    INSERT INTO t VALUES (1, 'Tomorrow 06:00', '2020-01-01', '{"at": "now"}'), (2, NULL, NULL, NULL);
    CREATE FUNCTION luck(t) RETURNS float LANGUAGE sql AS 'SELECT random()';
    CREATE FUNCTION slug(text) RETURNS text LANGUAGE sql AS 'SELECT $1 || random()';
    CREATE VIEW few AS SELECT n FROM t LIMIT 1; CREATE SEQUENCE s;`;
  expect(await send(schema)).toBeUndefined();
  for (const [sql, cause] of [
    ["UPDATE t SET d = t.a::date", "t.a as a time"],
    ["UPDATE t SET d = CAST(trim(a) AS timestamp)", "t.a as a time"],
    ["UPDATE t SET d = (doc ->> 'at')::date", "t.doc as a time"],
    ["INSERT INTO t (d) SELECT date(x) FROM (SELECT a AS x FROM t) q", "t.a as a time"],
    ["ALTER TABLE t ALTER a TYPE date USING a::date", "t.a as a time"],
    ["INSERT INTO t VALUES ('t'::regclass)", "an object's number"],
    ["UPDATE t SET a = to_regclass('t')::oid::text", "an object's number"],
    ["UPDATE t SET n = tableoid", "an object's number"],
    ["INSERT INTO t (n) SELECT max(c.oid) FROM pg_class c", "an object's number"],
    ["CREATE TABLE ids AS SELECT attrelid FROM pg_catalog.pg_attribute", "an object's number"],
    ["UPDATE t SET n = t.luck", "the function luck() uses random()"],
    ["UPDATE t SET a = (a).slug", "the function slug() uses random()"],
    ["ALTER TABLE t ADD id bigserial", "Add a plain column"],
    ["ALTER TABLE t ADD COLUMN IF NOT EXISTS id int GENERATED BY DEFAULT AS IDENTITY", "numbers the rows"],
    ["ALTER TABLE t ADD id int DEFAULT nextval('s')", "numbers the rows"],
    ["DELETE FROM t WHERE n IN (SELECT n FROM t LIMIT 1)", "LIMIT with no ORDER BY. Add an ORDER BY"],
    ["INSERT INTO t SELECT rank() OVER (ORDER BY n) FROM t FETCH FIRST ROW ONLY", "LIMIT with no ORDER BY"],
    ["INSERT INTO t SELECT n FROM few", "the view few uses LIMIT"],
  ])
    expect((await send(sql))?.reason, sql).toContain(cause);
  for (const sql of [
    "UPDATE t SET d = iso::date, a = a WHERE d::timestamp IS NULL; UPDATE t SET a = t.slug, n = oid, d = '2020-01-01'::date",
    "INSERT INTO t (n, a) VALUES (nextval('s'::regclass), 't'::regclass::text); UPDATE t SET a = tableoid::regclass::text",
    "INSERT INTO t (a) SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attrelid = 't'::regclass ORDER BY 1",
    "DO $$ DECLARE r text; BEGIN FOR r IN SELECT oid::regclass FROM pg_class WHERE relname = 'empty' LOOP EXECUTE 'TRUNCATE ' || r; END LOOP; END $$",
    "ALTER TABLE empty ADD id serial; ALTER TABLE t ADD serial text, ADD IF NOT EXISTS n serial",
    "INSERT INTO t SELECT n FROM t WHERE EXISTS (SELECT * FROM t LIMIT 1) ORDER BY n LIMIT 1; SELECT * FROM few",
    "CREATE TABLE shape AS SELECT * FROM t LIMIT 0; INSERT INTO t SELECT * FROM generate_series(1, 9) LIMIT 2",
  ])
    expect(await send(sql), sql).toBeUndefined();
});

test("a record that is committed apart from its change has its keys compared, however it reaches them", async () => {
  const { app, post, replica, hq, alpha } = await sites();
  const schema = `CREATE TABLE t (id serial PRIMARY KEY); CREATE VIEW v AS SELECT * FROM t; CREATE TABLE near (a int);
    CREATE SEQUENCE s; CREATE SEQUENCE free; CREATE TABLE loose (id int DEFAULT nextval('s'));
    ${plpgsql("draw", "void", "INSERT INTO v DEFAULT VALUES")} ${plpgsql("fire", "trigger", "PERFORM draw(); RETURN NEW")}
    CREATE TRIGGER fired AFTER INSERT ON near FOR EACH ROW EXECUTE FUNCTION fire()`;
  await Promise.all([hq.all(schema), alpha.all(schema)]);
  const apart = async (...statements: string[]) => {
    for (const sql of statements) await app.query(sql).then(() => post(sql));
    return replica.carry();
  };
  const loose = "INSERT INTO loose DEFAULT VALUES";
  const ways = ["INSERT INTO v DEFAULT VALUES", "SELECT draw()", "INSERT INTO near VALUES (1)", loose];
  ways.push("INSERT INTO loose VALUES (nextval('free'))");
  for (const sql of ways) expect(await apart(sql), sql).toBeUndefined();
  expect(await apart(loose, loose)).toBeUndefined();
  await app.query("SELECT draw(), nextval('s'), nextval('free')");
  for (const sql of ways) expect((await apart(sql))?.reason, sql).toMatch(/end at \d+ here/);
  expect(await apart("INSERT INTO t DEFAULT VALUES", "ALTER TABLE t RENAME TO u")).toMatchObject({ index: 1 });
  expect(replica.sent.at(-2)).toContain("t_id_seq");
});

test("a record runs with the settings that its session had at the insert", async () => {
  const { names, app, post, send, expectEqual, replica, hq, alpha } = await sites();
  const schema = "CREATE SCHEMA ops; CREATE TABLE t (at timestamptz, d date, note text); CREATE TABLE ops.t (LIKE t)";
  await Promise.all([hq.all(schema), alpha.all(schema)]);
  const insert = String.raw`INSERT INTO t VALUES ('2020-01-01 12:00', '01/02/2020', 'a\tb;' || interval '1 day')`;
  await app.query(`BEGIN; SET LOCAL TimeZone = 'Asia/Tokyo'; SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL search_path = ops;
    SET LOCAL IntervalStyle = iso_8601; SET LOCAL standard_conforming_strings = off`);
  await app.query(insert).then(() => post(insert));
  await app.query("RESET ALL; COMMIT");
  await app.query(insert).then(() => post(insert));
  await postgres.query("postgres", `ALTER DATABASE ${names[1]} SET DateStyle = 'ISO, DMY'`);
  expect(await replica.carry()).toBeUndefined();
  for (const table of ["t", "ops.t"]) await expectEqual(table);

  await app.query(`ALTER TABLE wilco_outbox ALTER wilco_settings SET DEFAULT '{"lc_monetary":"xx_XX"}'`);
  expect(await send(insert)).toBeUndefined();
  expect((await send("UPDATE t SET note = 1::money"))?.reason).toMatch(/lc_monetary is xx_XX, which this server lacks/);
});

test("a record gets nothing from those that arrive with it", async () => {
  const { send, alpha } = await sites();
  await alpha.all(`CREATE TABLE unit (id serial PRIMARY KEY); CREATE TABLE post (unit int REFERENCES unit DEFERRABLE INITIALLY DEFERRED);
    CREATE TABLE kit (unit int REFERENCES unit DEFERRABLE)`);
  const [child, parent] = [
    (n: number) => `INSERT INTO post VALUES (${n})`,
    (n: number) => `INSERT INTO unit VALUES (${n})`,
  ];
  expect(await send(child(7), parent(7))).toEqual({ index: 0, reason: expect.stringMatching(/foreign key/) });
  expect(await send(`${child(7)}; ${parent(7)}`, `${child(8)}; ${parent(8)}`)).toBeUndefined();
  expect(await send(parent(6), `INSERT INTO kit VALUES (9); ${parent(9)}`)).toEqual({
    index: 1,
    reason: expect.stringMatching(/foreign key/),
  });
  expect(await send("SELECT set_config('search_path', '', false)", parent(5))).toBeUndefined();
  for (const [first, second, reason] of [
    ["CREATE TEMP TABLE a (n int)", "INSERT INTO a VALUES (1)", /does not exist/],
    ["PREPARE p AS SELECT 1", "EXECUTE p", /does not exist/],
    ["INSERT INTO unit DEFAULT VALUES", "INSERT INTO post VALUES (currval('unit_id_seq'))", /not yet defined/],
  ] as const) {
    expect(await send(first, second), "is split").toMatchObject({ index: 1 });
    expect(await send(first)).toBeUndefined();
    expect((await send(second))?.reason).toMatch(reason);
  }
  expect(await send("INSERT INTO unit DEFAULT VALUES; INSERT INTO post VALUES (lastval())")).toBeUndefined();
});

test("the default output of pg_dump applies, for a whole database with other owners", async () => {
  const { names, send, expectEqual, hq, alpha } = await sites();
  await hq.all(String.raw`CREATE SCHEMA ops; CREATE TYPE ops.state AS ENUM ('today', 'later');
    CREATE TABLE ops.unit (id serial PRIMARY KEY, name text, made timestamptz DEFAULT now(), state ops.state, photo bytea);
    CREATE TABLE kit (id int GENERATED ALWAYS AS IDENTITY, unit int REFERENCES ops.unit, twice int GENERATED ALWAYS AS (unit * 2) STORED);
    INSERT INTO ops.unit (name, state, photo) VALUES (E'it''s; \\.\n\\.\n\t-- é $$', 'today', '\x00ff'), ('now', NULL, NULL);
    INSERT INTO kit (unit) VALUES (2); CREATE TABLE nothing (a int); CREATE VIEW fresh AS SELECT now(); COMMENT ON TABLE kit IS 'now';
    ${plpgsql("touch", "trigger", "NEW.made := now(); RETURN NEW")}
    CREATE TRIGGER touched BEFORE INSERT ON ops.unit FOR EACH ROW EXECUTE FUNCTION touch()`);
  await postgres.query(names[0], "CREATE ROLE clerk; GRANT SELECT ON kit TO clerk; ALTER VIEW fresh OWNER TO boss");
  const dump = postgres.dump(postgres.url(names[0], "boss")).replaceAll("clerk", "absent");
  expect(await send(dump.replace("SET statement_timeout", "\\restrict k\n$&"))).toBeUndefined();
  for (const table of ["ops.unit", "kit"]) await expectEqual(table);
  expect(await alpha.all("SELECT nextval('ops.unit_id_seq'), (SELECT count(*) FROM wilco_outbox)")).toEqual([
    { nextval: 3, count: 0 },
  ]);
  expect((await send("COPY nothing FROM stdin;\r\n1\r\nx\r\n\\.\r\n"))?.reason).toMatch(
    /invalid input syntax for type integer: "x"/,
  );
});

test("a record from before the upgrade is sent unchanged", async () => {
  const { post, replica, hq, alpha } = await sites();
  for (const sql of backToVersion2(hq)) await hq.all(sql);
  await post("CREATE TABLE t (a int)");
  await replica.restart();
  await post("INSERT INTO t VALUES (1)");
  expect(await replica.carry({ count: 1 })).toBeUndefined();
  expect(await replica.carry()).toBeUndefined();
  expect(replica.sent).toEqual(["CREATE TABLE t (a int)", expect.stringMatching(/^-- wilco \{/)]);
  expect(await alpha.all("SELECT a FROM t")).toEqual([{ a: 1 }]);
});

test("each record passes only if its generated keys are the sender's", async () => {
  const { app, post, replica, expectEqual, hq, alpha } = await sites();
  const schema = `CREATE TABLE t (id serial PRIMARY KEY, a int UNIQUE); CREATE SEQUENCE s;
    CREATE TABLE bare (a int, id int GENERATED ALWAYS AS IDENTITY (CACHE 20))`;
  await Promise.all([hq.all(schema), alpha.all(schema)]);
  const t = (a: number) => `INSERT INTO t (a) VALUES (${a})`;
  const commit = async (...statements: string[]) => {
    await app.query("BEGIN");
    await post(...statements);
    await app.query(`${statements.join(";")}; COMMIT`);
  };
  await commit(t(1), t(2), "INSERT INTO bare VALUES (nextval('s'))", t(3));
  await commit(`${t(3)} ON CONFLICT DO NOTHING`);
  await commit("DELETE FROM t WHERE a > 1", "INSERT INTO t (a) SELECT 4");
  expect(await replica.carry()).toBeUndefined();
  for (const table of ["t", "bare"]) await expectEqual(table);

  const other = await session(hq.target);
  onTestFinished(() => other.end());
  await other.query(`BEGIN; ${t(7)}`);
  await commit(t(8));
  await other.query(`INSERT INTO wilco_outbox (recipient, statement) VALUES ('alpha', '${t(7)}'); COMMIT`);
  expect(await replica.carry()).toEqual({ index: 0, reason: expect.stringMatching(/end at 6 here, and at 7 at/) });
  await commit(t(9), t(10));
  expect(await replica.carry()).toMatchObject({ index: 0 });
  await app.query("SELECT nextval('s')");
  await commit("UPDATE bare SET a = nextval('s')");
  expect((await replica.carry())?.reason).toMatch(/public.s end at 2 here, and at 3 at/);
  await app.query("INSERT INTO bare VALUES (-1), (0)");
  await post("INSERT INTO bare VALUES (0)");
  expect((await replica.carry())?.reason, "in a transaction of its own").toMatch(/bare_id_seq end at 2 here/);
  await commit("INSERT INTO t VALUES (50, 50)", `-- wilco: own keys\n${t(11)}`);
  expect(await replica.carry()).toBeUndefined();
});

test("a change fails if a tie in the order of rows decides it", async () => {
  const { send } = await sites();
  const pick = (order: string) => `(SELECT name FROM score WHERE team = 'red' ORDER BY ${order} LIMIT 1)`;
  const block = (body: string) => `DO $$ DECLARE v text; BEGIN ${body}; END $$`;
  const lookUps = `CREATE FUNCTION member(text) RETURNS text LANGUAGE sql AS 'SELECT name FROM score WHERE team = $1';
    CREATE FUNCTION named(int) RETURNS text LANGUAGE sql AS 'SELECT name FROM score WHERE id = $1;'`;
  const audited = `CREATE TABLE kit (id int PRIMARY KEY, n int); INSERT INTO kit VALUES (1, 1), (2, 2);
    ${plpgsql("audit", "trigger", "INSERT INTO serial (a) VALUES (OLD.id); RETURN NULL")}
    CREATE TRIGGER audited AFTER INSERT OR UPDATE OR DELETE ON kit FOR EACH ROW EXECUTE FUNCTION audit()`;
  expect(await send(`${orderSchema(true)}; CREATE SEQUENCE s; ${audited}; ${lookUps}`)).toBeUndefined();
  for (const sql of [
    ...TIED,
    "INSERT INTO result (a) SELECT DISTINCT ON (team) name FROM score ORDER BY team",
    "UPDATE score SET points = nextval('s')",
    "INSERT INTO serial (a) SELECT name FROM score",
    `DO $$ BEGIN UPDATE score SET points = 0; UPDATE result SET a = ${pick("points")}; END $$`,
    "UPDATE result SET a = ARRAY(SELECT name FROM score)::text",
    "DELETE FROM score WHERE ctid IN (SELECT ctid FROM score LIMIT 1)",
    block("SELECT name INTO v FROM score WHERE points = 5; UPDATE result SET a = v"),
    block("v := 'red'; SELECT name INTO v FROM score WHERE team = v; UPDATE result SET a = v"),
    block("FOR v IN SELECT name FROM score LOOP UPDATE result SET a = v; END LOOP"),
    block("FOR n IN 1..2 LOOP SELECT name INTO v FROM score WHERE points = 9; UPDATE score SET points = 9; END LOOP"),
    "UPDATE result SET a = member('red')",
    "UPDATE kit SET n = 0",
    "DELETE FROM kit WHERE n > 0",
    "DELETE FROM kit USING score s WHERE kit.id = s.id",
    "INSERT INTO kit SELECT id + 10, points FROM score",
  ])
    expect.soft((await send(sql))?.reason ?? "passed", sql).toContain("own order");
  for (const sql of [
    ...UNTIED,
    "INSERT INTO result (a) SELECT DISTINCT ON (team) name FROM score ORDER BY team, points",
    "INSERT INTO result (a) SELECT name FROM score ORDER BY points FETCH FIRST 2 ROWS WITH TIES",
    "INSERT INTO serial (a) SELECT n FROM generate_series(1, 3) n; UPDATE score SET points = nextval('s') WHERE id = 1",
    `DO $$ BEGIN UPDATE score SET points = points; UPDATE result SET a = ${pick("id")}; END $$`,
    `DO $$ BEGIN UPDATE result SET a = ${pick("points")}; END $$`,
    "UPDATE result SET a = ARRAY(SELECT name FROM score ORDER BY id)::text WHERE a = ANY (ARRAY(SELECT name FROM score))",
    "WITH made AS (INSERT INTO serial (a) VALUES ('x') RETURNING id) UPDATE team SET total = made.id FROM made",
    block("UPDATE score SET id = id; SELECT team INTO STRICT v FROM score WHERE id + 1 = 2"),
    block("SELECT team INTO v FROM score WHERE id + 1 = 2; UPDATE score SET team = v WHERE id = 1"),
    block("SELECT count(*) INTO v FROM score; SELECT team INTO v FROM score WHERE name = v; UPDATE score SET id = id"),
    block("v := 'red'; SELECT name INTO v FROM score WHERE team = v AND points = 5; UPDATE result SET a = v"),
    block("FOR v IN SELECT name FROM score ORDER BY id LOOP UPDATE score SET name = v WHERE name = v; END LOOP"),
    "UPDATE score SET name = named(id)",
    "UPDATE kit SET n = 7 WHERE id = 1; UPDATE kit SET n = 8 WHERE n = 7; INSERT INTO kit VALUES (3, 3), (4, 4)",
    "-- wilco: own keys\nDELETE FROM kit",
  ])
    expect.soft(await send(sql), sql).toBeUndefined();
});

test("an object that is named by its number fails, and so does a row's clock word that is converted with no cast", async () => {
  const { send } = await sites();
  const schema = `CREATE TABLE t (a text, iso text, doc jsonb, d date, n bigint); CREATE TABLE job (n int, target regclass);
    INSERT INTO t VALUES ('today', '2020-01-01', '{"d": "now"}');
    ${plpgsql("first_day", "date", "RETURN (SELECT min(a) FROM t)")} ${plpgsql("copy_day", "trigger", "NEW.d := NEW.a; RETURN NEW")}
    CREATE TRIGGER copied BEFORE UPDATE OF n ON t FOR EACH ROW EXECUTE FUNCTION copy_day()`;
  expect(await send(schema)).toBeUndefined();
  const viaVariable = (type: string, column: string) =>
    `DO $$ DECLARE v ${type}; BEGIN SELECT ${column} INTO v FROM t; UPDATE t SET iso = v; END $$`;
  for (const [sql, cause] of [
    ["UPDATE t SET iso = 16400::regclass::text", "an object's number"],
    ["UPDATE t SET iso = (SELECT relname FROM pg_class WHERE oid = 16400)", "an object's number"],
    ["INSERT INTO job VALUES (nextval(16400))", "an object's number"],
    ["INSERT INTO job VALUES (1, '16400')", "an object's number"],
    ["UPDATE job SET target = 16400", "an object's number"],
    ["UPDATE t SET n = 1", "t.a as a time"],
    ["UPDATE t SET d = first_day()", "t.a as a time"],
    [viaVariable("date", "a"), "t.a as a time"],
    [viaVariable("t.d%TYPE", "a"), "t.a as a time"],
    ["UPDATE t SET d = (jsonb_populate_record(NULL::t, doc)).d", "t.doc as a time"],
  ])
    expect.soft((await send(sql))?.reason ?? "passed", sql).toContain(cause);
  for (const sql of ["INSERT INTO job VALUES (16400, 't')", viaVariable("date", "iso"), viaVariable("text", "a")])
    expect.soft(await send(sql), sql).toBeUndefined();
});

test("keys are compared for a table that is renamed with no record", async () => {
  const { app, post, replica, hq, alpha } = await sites();
  for (const db of [hq, alpha]) await db.all("CREATE TABLE t (id serial PRIMARY KEY)");
  await app.query("INSERT INTO t DEFAULT VALUES; INSERT INTO t DEFAULT VALUES");
  await post("INSERT INTO t DEFAULT VALUES");
  await app.query("ALTER TABLE t RENAME TO old");
  expect((await replica.carry())?.reason).toMatch(/end at 1 here, and at 2/);
});
