export const orderSchema = (isPostgres: boolean) => `
  CREATE TABLE score (id INTEGER PRIMARY KEY, team TEXT, points INTEGER, name TEXT NOT NULL UNIQUE);
  INSERT INTO score VALUES (1, 'red', 9, 'a'), (2, 'red', 5, 'b'), (3, 'blue', 5, 'c'), (4, 'blue', 1, 'd');
  CREATE TABLE result (a TEXT, n INTEGER); CREATE TABLE serial (id ${isPostgres ? "serial" : "INTEGER"} PRIMARY KEY, a TEXT);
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
  `-- wilco: own order\n${TIED[0]}`,
];
