import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const DEBIAN_VERSIONS = "/usr/lib/postgresql";
const NOBODY = 65534;

/** A PostgreSQL server of its own, reached only by a socket in its folder. */
export class Postgres {
  private readonly dir = mkdtempSync(join(tmpdir(), "wilco-pg-"));
  private readonly bin = join(DEBIAN_VERSIONS, readdirSync(DEBIAN_VERSIONS).sort().at(-1)!, "bin");
  // It refuses to run as root.
  private readonly user = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY, cwd: this.dir } : {};
  private server: ChildProcess | undefined;
  private databases = 0;

  static async create(): Promise<Postgres> {
    const postgres = new Postgres();
    const { dir, bin, user } = postgres;
    if (user.uid) chownSync(dir, NOBODY, NOBODY);
    const flags = ["-U", "boss", "-A", "trust", "-E", "UTF8", "--locale", "C", "--no-sync"];
    execFileSync(join(bin, "initdb"), ["-D", join(dir, "data"), ...flags], { ...user, stdio: "pipe" });
    await postgres.start();
    await postgres.query("postgres", "CREATE ROLE app LOGIN");
    return postgres;
  }

  url(database: string, role = "app"): string {
    return `postgres://${role}@/${database}?host=${this.dir}`;
  }

  /** Owned by the ordinary role `app`. */
  async newDatabase(): Promise<string> {
    const name = `db${++this.databases}`;
    await this.query("postgres", `CREATE DATABASE ${name} OWNER app`);
    return name;
  }

  dump(url: string, ...flags: string[]): string {
    return execFileSync(join(this.bin, "pg_dump"), [...flags, url], { encoding: "utf8" });
  }

  /** As the superuser. */
  async query(database: string, sql: string): Promise<void> {
    const client = new pg.Client(this.url(database, "boss"));
    await client.connect();
    await client.query(sql).finally(() => client.end());
  }

  async start(): Promise<void> {
    const { dir, bin, user } = this;
    const flags = ["-D", join(dir, "data"), "-k", dir, "-c", "listen_addresses="];
    const server = (this.server = spawn(join(bin, "postgres"), flags, { ...user, stdio: "ignore" }));
    for (; server.exitCode === null; await sleep(50)) {
      if (
        await this.query("postgres", "SELECT").then(
          () => true,
          () => false,
        )
      )
        return;
    }
    throw new Error("PostgreSQL did not start.");
  }

  /** With no checkpoint, as in a crash. */
  async stop(): Promise<void> {
    if (this.server?.kill("SIGQUIT")) await once(this.server, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.dir, { recursive: true, force: true });
  }
}
