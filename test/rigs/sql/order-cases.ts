export const orderSchema = (isPostgres: boolean) => `
  CREATE TABLE score (id INTEGER PRIMARY KEY, team TEXT, points INTEGER, name TEXT NOT NULL UNIQUE);
  INSERT INTO score VALUES (1, 'red', 9, 'a'), (2, 'red', 5, 'b'), (3, 'blue', 5, 'c'), (4, 'blue', 1, 'd');
  CREATE TABLE result (a TEXT, n INTEGER); CREATE TABLE serial (id ${isPostgres ? "serial" : "INTEGER"} PRIMARY KEY, a TEXT);
  CREATE TABLE team (team TEXT PRIMARY KEY, "Code" TEXT UNIQUE, top TEXT, total INTEGER);
  INSERT INTO team VALUES ('red', 'r', 'a', 0), ('blue', 'b', 'c', 0), ('grey', NULL, 'x', 0), ('pink', NULL, 'y', 0);
  CREATE VIEW leader AS SELECT name FROM score ORDER BY points DESC LIMIT 1;
  CREATE VIEW coded AS SELECT s.name FROM score s LEFT JOIN team t ON t.team = s.team ORDER BY s.id LIMIT 1;
  CREATE VIEW best AS SELECT name FROM score ORDER BY points DESC, id LIMIT 2;
  CREATE VIEW vague AS SELECT name FROM score ORDER BY points DESC LIMIT 2`;

const into = (query: string) => `INSERT INTO result (a) ${query}`;
const numbered = (window: string) => `INSERT INTO result SELECT name, row_number() OVER ${window}`;

/** Each has a result that the order of the rows of score decides. */
export const TIED = [
  into("SELECT name FROM score ORDER BY points DESC LIMIT 2"),
  into("SELECT name FROM score ORDER BY points LIMIT 1 OFFSET 2"),
  into("SELECT name FROM score UNION SELECT 'z' LIMIT 1"),
  into("SELECT name FROM vague"),
  into("SELECT team FROM score GROUP BY team ORDER BY count(*) LIMIT 1"),
  into("SELECT s.name FROM score s JOIN score t ON t.team = s.team ORDER BY t.id LIMIT 1"),
  "INSERT INTO result SELECT name, points AS id FROM score ORDER BY id LIMIT 2",
  "UPDATE score SET team = (SELECT name FROM score s WHERE s.id <> score.id ORDER BY points LIMIT 1)",
  numbered("(ORDER BY points) FROM score"),
  numbered("w FROM score WINDOW w AS (PARTITION BY team)"),
  numbered("() FROM score WHERE name > ''"),
  "INSERT INTO result SELECT name, sum(id) OVER (ORDER BY points ROWS 1 PRECEDING) FROM score",
  into("SELECT string_agg(name, ',' ORDER BY points) FROM score"),
  into("SELECT string_agg(name, ',') FROM score WHERE name > '' GROUP BY team"),
  "INSERT INTO serial (a) SELECT name FROM score ORDER BY points",
  "INSERT INTO serial (a) SELECT name FROM score WHERE name > ''",
  into("SELECT name FROM score LIMIT 1"),
  into('SELECT top FROM team ORDER BY "Code" NULLS FIRST LIMIT 1'),
  "INSERT INTO result SELECT DISTINCT lower(team), abs(id) FROM score ORDER BY 1 LIMIT 1",
  into("SELECT team FROM score WHERE id BETWEEN 1 AND 4 OR id = 1 LIMIT 1"),
  "INSERT INTO result SELECT name, row_number() OVER (ORDER BY 1) FROM score",
  "UPDATE team SET top = s.name FROM score s WHERE s.team = team.team",
  "UPDATE team AS t SET top = name FROM score WHERE score.team = t.team AND points > 1",
  "UPDATE team SET total = v.n FROM (SELECT 'red' AS k, 1 AS n UNION ALL SELECT 'red', 2) v WHERE v.k = team.team",
  "UPDATE team SET total = q.n FROM (SELECT team, points AS n FROM score GROUP BY 1, 2) q WHERE q.team = team.team",
  'UPDATE team SET total = (SELECT id FROM score WHERE name <> "top" AND points = 5 LIMIT 1)',
];

/** SQLite takes any one row here, and PostgreSQL refuses. */
export const PICKED = [
  "UPDATE team SET top = (SELECT name FROM score WHERE score.team = team.team)",
  'UPDATE team SET total = (SELECT id FROM score WHERE name >= "top")',
  "UPDATE team SET total = 1, top = (SELECT name FROM score WHERE points = 5 ORDER BY points)",
  "UPDATE OR IGNORE team SET top = name FROM score WHERE score.team = team.team",
  "INSERT INTO result VALUES ('x', (SELECT points FROM score UNION SELECT 0))",
  "DELETE FROM result WHERE a = (SELECT name FROM score WHERE team = 'red')",
  "INSERT INTO result SELECT name, count(*) FROM score GROUP BY team",
  "INSERT INTO result SELECT name, count(*) FROM score",
  "INSERT INTO result SELECT team, sum(id) * points FROM score GROUP BY team",
  "INSERT INTO result SELECT team, count(*) FROM score GROUP BY team HAVING points > 5",
  "INSERT INTO result SELECT name, max(points) FROM score WHERE id > 1",
  "INSERT INTO result SELECT name, max(points) - min(points) FROM score",
  "CREATE TABLE firsts AS SELECT * FROM score GROUP BY team",
];

/** They look like those, but the rows leave no choice. */
export const NOT_PICKED = [
  "UPDATE team SET total = (SELECT sum(points) FROM score WHERE score.team = team.team)",
  "UPDATE team SET total = (SELECT points FROM score WHERE name = top)",
  "UPDATE team SET total = (SELECT points FROM score s WHERE s.team = team.team AND id IN (1, 4))",
  "UPDATE team SET total = (SELECT DISTINCT length(s.team) FROM score s WHERE s.team = team.team)",
  "UPDATE result SET n = (SELECT t.total FROM score s JOIN team t USING (team) WHERE s.name = result.a)",
  "INSERT INTO result VALUES ('x', (SELECT points FROM score WHERE points = 5)), ('y', (SELECT id FROM score WHERE points > 8))",
  "INSERT INTO result SELECT s.name, q.n FROM score s, (SELECT id n FROM score) q WHERE s.id IN (SELECT id FROM score)",
  "INSERT INTO result SELECT name, max(points) FROM score",
  "INSERT INTO result SELECT name, min(points) FROM score GROUP BY team",
  "INSERT INTO result SELECT t.top, count(*) n FROM team t JOIN score s ON s.team = t.team GROUP BY s.team HAVING n > 1",
  "INSERT INTO result SELECT upper(team) AS big, CASE WHEN count(*) > 1 THEN 1 END many FROM score GROUP BY big",
  "INSERT INTO result SELECT substr(team, 1, 1), count(*) FILTER (WHERE id > 1) FROM score GROUP BY length(team)",
  "INSERT INTO result SELECT team, rank() OVER (ORDER BY sum(points) DESC) FROM score GROUP BY 1",
  "DELETE FROM score WHERE rowid NOT IN (SELECT min(rowid) FROM score GROUP BY name)",
];

export const UNTIED = [
  into("SELECT name FROM score ORDER BY points DESC LIMIT 1"),
  into("SELECT name FROM score ORDER BY points LIMIT 2 OFFSET 1"),
  into("SELECT name FROM score WHERE id = 2 LIMIT 1"),
  into("SELECT team FROM score ORDER BY 1 LIMIT 1"),
  into("SELECT name FROM best"),
  into("SELECT team FROM score GROUP BY team ORDER BY sum(points) LIMIT 1"),
  into("SELECT name FROM score UNION SELECT 'z' ORDER BY name LIMIT 1"),
  into("WITH red AS (SELECT * FROM score WHERE team = 'red') SELECT name FROM red ORDER BY points LIMIT 1"),
  into("SELECT (SELECT name FROM score s WHERE s.team = score.team ORDER BY points LIMIT 1) FROM score"),
  numbered("(ORDER BY points, id) FROM score"),
  numbered("w FROM score WINDOW w AS (PARTITION BY team ORDER BY points)"),
  "INSERT INTO result SELECT name, rank() OVER (ORDER BY points) FROM score",
  into("SELECT string_agg(name, ',' ORDER BY points) FROM score GROUP BY team"),
  into("SELECT string_agg(name, ',') FROM (SELECT name FROM score WHERE name > '' ORDER BY name) q"),
  "INSERT INTO serial (a) SELECT name FROM score ORDER BY name",
  "INSERT INTO serial (a) SELECT name FROM score WHERE points = 9",
  "INSERT INTO serial (id, a) SELECT id + 100, name FROM score WHERE name > ''",
  "-- wilco: own keys\nINSERT INTO serial (a) SELECT name FROM score WHERE name > ''",
  into("SELECT name FROM leader"),
  into("SELECT name FROM coded"),
  into("SELECT name FROM score WHERE points = 9 LIMIT 1"),
  into("SELECT max(name) FROM score LIMIT 1"),
  into("SELECT lower(team) FROM score WHERE id < 3 LIMIT 1"),
  `UPDATE result SET n = (SELECT total FROM team WHERE "Code" = result.a LIMIT 1)`,
  "UPDATE team SET total = s.points FROM score s WHERE s.name = team.top",
  "UPDATE team SET total = 1 FROM score s WHERE s.team = team.team",
  "UPDATE team SET total = length(s.team) FROM score s WHERE s.team = team.team",
  "UPDATE team SET total = s.points FROM score s WHERE s.team = team.team AND s.points <> 5",
  "UPDATE team SET total = q.n FROM (SELECT team, sum(points) AS n FROM score GROUP BY 1) q WHERE q.team = team.team",
  "WITH v (k, n) AS (VALUES ('red', 1), ('blue', 2)) UPDATE team SET total = v.n FROM v WHERE v.k = team.team",
  "INSERT INTO team (team) VALUES ('red') ON CONFLICT (team) DO UPDATE SET total = 2",
  into(Array.from({ length: 400 }, (_, n) => `SELECT 'row ${n}'`).join(" UNION ALL ")),
  `-- wilco: own order\n${TIED[0]}`,
];
