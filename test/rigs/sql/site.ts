import { type Station } from "../gateways/gateways.js";
import type { Running } from "../system/processes.js";
import { until } from "../system/waiting.js";
import type { Db } from "./databases.js";

/** A station's database, and the `wilco sql` on it. */
export class Site {
  running!: Running;

  constructor(
    readonly station: Station,
    readonly db: Db,
    public flags: string[] = [],
  ) {}

  spawn(): Running {
    return (this.running = this.station.spawn(["sql", "--db", this.db.target, "--topic", "master", ...this.flags]));
  }

  async start(awaited = "adapter is ready"): Promise<this> {
    this.spawn();
    await this.logs(awaited);
    return this;
  }

  async logs(text: string): Promise<void> {
    const { child, output } = this.running;
    await until(() => {
      if (child.exitCode !== null) throw new Error(`wilco sql ended: ${output.stderr}`);
      return output.stderr.includes(text);
    });
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.running.child.kill(signal);
    return (await this.running.exited).code;
  }

  /** In one transaction. Gives the last record's number. */
  async insert(recipient: string, ...statements: string[]): Promise<number> {
    const list = statements.map((_, index) => `($1, $${index + 2})`).join(", ");
    const rows = await this.db.all(
      `INSERT INTO wilco_outbox (recipient, statement) VALUES ${list} RETURNING record_no`,
      recipient,
      ...statements,
    );
    return Math.max(...rows.map((row) => row.record_no as number));
  }

  /** Waits for a verdict, or for the given status and reason. */
  async verdict(record: number, station = "alpha", wanted = /^(Pass|Fail)/): Promise<string> {
    let text = "";
    await until(async () => {
      const [row] = await this.db.all(
        "SELECT status, reason FROM wilco_status WHERE record_no = $1 AND station = $2",
        record,
        station,
      );
      text = [row?.status, row?.reason].filter(Boolean).join(": ");
      return wanted.test(text);
    });
    return text;
  }

  async column(sql: string): Promise<unknown[]> {
    return (await this.db.all(sql)).map((row) => Object.values(row)[0]);
  }

  command(...args: string[]): Promise<string> {
    return this.station.output(["sql", ...args, "--db", this.db.target]);
  }
}
