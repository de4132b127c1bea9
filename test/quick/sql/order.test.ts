import { expect, test } from "vitest";
import { orderingsOf } from "../../../src/adapters/sql/order/find.js";
import { hasNoTie } from "../../../src/adapters/sql/order/proof.js";
import { sourcesOf } from "../../../src/adapters/sql/order/sources.js";
import { tieQueries } from "../../../src/adapters/sql/order/ties.js";
import { assignmentIn } from "../../../src/adapters/sql/postgres/expressions.js";
import { statementsOf } from "../../../src/adapters/sql/text/tokens.js";
import { writesOf } from "../../../src/adapters/sql/text/writes.js";
import { SeededRandom } from "../../../src/sim/index.js";
import { NOT_PICKED, PICKED, TIED, UNTIED } from "../../rigs/sql/order-cases.js";

function judge(script: string, dialect: "SQLite" | "PostgreSQL") {
  for (const { sql, tokens } of statementsOf(script)) {
    assignmentIn(tokens);
    for (const ordering of orderingsOf(
      tokens,
      writesOf(tokens).flatMap(({ rowsAt }) => rowsAt ?? []),
      dialect,
    )) {
      const sources = sourcesOf(ordering.select);
      for (const source of sources)
        if (source.table) source.shape = { columns: ["id", "name", "points"], keys: [["id"]] };
      hasNoTie(ordering, sources);
      tieQueries(ordering, sources, sql, dialect);
    }
  }
}

test("a malformed statement is left for the database to name", () => {
  const random = new SeededRandom(1);
  const statements = [
    ...TIED,
    ...UNTIED,
    ...PICKED,
    ...NOT_PICKED,
    "UPDATE t SET a = nextval('s')",
    "SELECT DISTINCT ON (a) b FROM t",
  ].map((sql) => sql.match(/\w+|\S/g)!);
  for (let round = 0; round < 3000; round++) {
    const words = random
      .pick(statements)
      .map((word) => (random.fraction() < 0.1 ? random.pick(["", "", random.pick(random.pick(statements))]) : word));
    const sql = words.slice(0, random.integer(4, 60)).join(" ");
    expect(() => judge(sql, round % 2 ? "SQLite" : "PostgreSQL"), sql).not.toThrow();
  }
});
