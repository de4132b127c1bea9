import type { Message } from "../client/index.js";
import type { GatewayProcess } from "./gateway-process.js";

export const TOPIC = "master-data";

/** The application at a unit. Its database knows only which tables it has, and what it has applied. */
export class Unit {
  readonly applied: string[] = [];
  private messages: AsyncIterator<Message, void> | undefined;

  constructor(
    readonly gateway: GatewayProcess,
    private readonly tables: Set<string>,
  ) {}

  async start(): Promise<void> {
    await this.gateway.powerOn();
    const subscription = this.gateway.client.consume(TOPIC);
    this.messages = subscription[Symbol.asyncIterator]();
    await subscription.ready;
  }

  async take(): Promise<Message> {
    const next = await this.messages?.next();
    if (!next || next.done) throw new Error(`${this.gateway.name} lost its gateway`);
    return next.value;
  }

  /** Takes the next messages, and gives its verdict on each. */
  async work(count: number): Promise<Message[]> {
    const taken: Message[] = [];
    while (taken.length < count) {
      const message = await this.take();
      const missing = this.execute(Buffer.from(message.bytes).toString());
      if (missing === undefined) this.applied.push(message.id);
      await (missing === undefined ? message.pass() : message.fail(`no such table: ${missing}`));
      taken.push(message);
    }
    return taken;
  }

  /** Gives the table that it lacks, if any. */
  private execute(sql: string): string | undefined {
    for (const [, verb, table = ""] of sql.matchAll(/(CREATE TABLE|ALTER TABLE|INSERT INTO) (\w+)/g)) {
      if (verb === "CREATE TABLE") this.tables.add(table);
      else if (!this.tables.has(table)) return table;
    }
    return undefined;
  }
}
