import { InvalidArgumentError, Option } from "commander";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import { duration, names, positiveInteger } from "../support/arguments.js";
import { GRANT_HELP } from "../support/as-application.js";
import { add, type Declaration, JSON_HELP } from "../support/declare.js";

const DB_HELP = "a SQLite file, or a postgres:// address";
const commands = (): Promise<typeof import("./sql-commands.js")> => import("./sql-commands.js");
const captures = (): Promise<typeof import("./sql-capture.js")> => import("./sql-capture.js");

/** Neither a timer nor PostgreSQL counts further than 24.8 days. */
function timeout(text: string): number {
  if (duration(text) > duration("24d")) throw new InvalidArgumentError("Give 24d at most.");
  return duration(text);
}

export function addSql(program: Declaration): void {
  const sql = add(
    program,
    "sql",
    "replicate SQL statements between databases",
    "wilco sql --db master.db --topic master-data",
    "wilco sql --db postgres://app@localhost/unit --topic master-data --accept-from hq",
  )
    .option("--db <target>", DB_HELP)
    .option("--topic <name>", "the topic, the same at every station")
    .option("--accept-from <names>", "the stations whose statements are applied here (default: none)", names)
    .choice("--precedence <level>", "of every record sent", PRECEDENCES, "routine")
    .option("--ttl <time>", "a record then fails, and holds those behind it", duration)
    .addOption(
      new Option("--timeout <time>", "how long one record may run here").argParser(timeout).default(30_000, "30s"),
    )
    .option("--no-foreign-keys", "on SQLite, for records that carry no settings")
    .option("--receive-only", "leave the outbox alone", false)
    .option("--grant [group]", GRANT_HELP)
    .runs(async () => (await commands()).sql);
  const withDb = (usage: string, description: string, example: string): Declaration =>
    add(sql, usage, description, example).option("--db <target>", DB_HELP).option("--json", JSON_HELP).inherits("db");
  withDb(
    "capture",
    "send tables' definitions and rows, and from then on each change to them",
    "wilco sql capture units stock --to coy --db master.db",
  )
    .argument("<table...>", "tables with primary keys")
    .option("--to <names>", "stations or groups, separated by commas, or all", names)
    .runs(async () => (await captures()).capture);
  withDb("uncapture", "stop sending tables' changes", "wilco sql uncapture stock --db master.db")
    .argument("<table...>", "captured tables")
    .runs(async () => (await captures()).uncapture);
  withDb("verify", "compare tables with each station, and offer to repair them", "wilco sql verify --db master.db")
    .argument("[table...]", "the tables (default: the captured ones, or else all)")
    .option("--to <names>", "only with these stations or groups, separated by commas", names)
    .option("--repair", "make the stations' rows what they are here, without asking", false)
    .addOption(
      new Option("--timeout <time>", "how long to wait for each answer").argParser(timeout).default(120_000, "2m"),
    )
    .runs(async () => (await import("./sql-verify.js")).verifyTables);
  withDb("status", "show the records that have not passed, or one record", "wilco sql status --db master.db")
    .argument("[record]", "a record number", positiveInteger)
    .option("--all", "those that have passed too", false)
    .option("--limit <n>", "list at most this many", positiveInteger, 100)
    .runs(async () => (await commands()).status);
  withDb("resend", "send a failed record again", "wilco sql resend 12 --db master.db --file fixed.sql")
    .argument("<record>", "its record number", positiveInteger)
    .addOption(new Option("--statement <sql>", "a corrected statement").conflicts("file"))
    .option("--file <path>", "take the corrected statement from a file, or - for standard input")
    .option("--to <names>", "only to these, or the right recipient of a record that was never sent", names)
    .runs(async () => (await commands()).resend);
  withDb("cancel", "give up on a record, and release those behind it", "wilco sql cancel 12 --db master.db")
    .argument("<record>", "its record number", positiveInteger)
    .option("--to <names>", "only for these, separated by commas", names)
    .runs(async () => (await commands()).cancel);
}
