import pg from "pg";
import { Unavailable, type Query, type Value } from "../database.js";

const CONNECT_MS = 10_000;
const KEEP_ALIVE_MS = 10_000;
/** A wrong password or role, and no right to connect or to create the tables. Waiting would only hide them. */
const HOPELESS = /^(28|42501)/;

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
const parseTime = pg.types.getTypeParser(pg.types.builtins.TIMESTAMPTZ) as (text: string) => Date;
types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, (text) => parseTime(text).toISOString().replace(".000", ""));

/** The part of pg's connection that its types leave out. */
interface CopyConnection {
  sendCopyFromChunk(chunk: Buffer): void;
  endCopyFrom(): void;
}

export const sqlState = (error: unknown): string => (error instanceof pg.DatabaseError && error.code) || "";

/** One session, opened when it is needed and again after it is lost. */
export class PostgresConnection {
  readonly name: string;
  private client: pg.Client | undefined;
  private opening: Promise<void> | undefined;
  private closed = false;

  constructor(
    protected readonly url: string,
    private readonly prepare: (client: pg.Client) => Promise<void>,
    private readonly settings: pg.ClientConfig = {},
  ) {
    const { host, port, database } = this.newClient();
    this.name = `${host}:${port}/${database}`;
  }

  /** The adapter's own queries fail only for want of the database. */
  readonly query: Query = async <R>(sql: string, values?: Value[]) => {
    if (!this.client) throw new Unavailable(`${this.name}: the connection was lost.`);
    return (await this.client.query(sql, values).catch((error: unknown) => Promise.reject(this.unavailable(error))))
      .rows as R[];
  };

  /** Runs COPY FROM STDIN. */
  copy(sql: string, rows: string): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.client) throw new Unavailable(`${this.name}: the connection was lost.`);
      const query = new pg.Query(sql, (error) => (error ? reject(this.unavailable(error)) : resolve()));
      const handleCopyInResponse = (connection: CopyConnection): void => {
        connection.sendCopyFromChunk(Buffer.from(rows));
        connection.endCopyFrom();
      };
      this.client.query(Object.assign(query, { handleCopyInResponse }));
    });
  }

  /** Never call it inside a transaction, which would not go on in the new session. */
  async open(): Promise<void> {
    if (!this.client) await (this.opening ??= this.connect().finally(() => (this.opening = undefined)));
  }

  private async connect(): Promise<void> {
    const client = this.newClient();
    client.on("error", () => this.client === client && void this.drop());
    try {
      await client.connect().catch((error: unknown) => {
        throw /password/.test((error as Error).message) || sqlState(error) ? error : this.unavailable(error);
      });
      if (!this.closed) await this.prepare(client);
      // A session that outlived `close` would keep the process from ending.
      if (this.closed) throw new Unavailable("The adapter is stopping.");
      this.client = client;
    } catch (error) {
      void client.end();
      if (HOPELESS.test(sqlState(error)))
        throw new Error(`${this.name}: ${(error as Error).message}. Check --db and the role's rights.`, {
          cause: error,
        });
      throw sqlState(error) || /^Connection terminated|ECONNRESET|EPIPE/.test((error as Error).message)
        ? this.unavailable(error)
        : error;
    }
  }

  async rollback(): Promise<void> {
    await this.client?.query("ROLLBACK").catch(() => this.drop());
  }

  async drop(): Promise<void> {
    const { client } = this;
    this.client = undefined;
    await client?.end();
  }

  close(): Promise<void> {
    this.closed = true;
    return this.drop();
  }

  private unavailable(error: unknown): Unavailable {
    const { message, code } = error as NodeJS.ErrnoException;
    return new Unavailable(`${this.name}: ${message || code}`, { cause: error });
  }

  private newClient(): pg.Client {
    try {
      return new pg.Client({
        connectionString: this.url,
        application_name: "wilco",
        connectionTimeoutMillis: CONNECT_MS,
        keepAlive: true,
        keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
        types,
        ...this.settings,
      });
    } catch (error) {
      throw new Error("--db is not a valid address. Write it as postgres://USER@HOST/DATABASE.", { cause: error });
    }
  }
}
