import { PRECEDENCES, type Body, type Status } from "../../../protocol/api/types.js";
import type { Given } from "../../../src/sim/calls.js";
import {
  bodyOf,
  type Connection,
  type Consumer,
  type SeededRandom,
  type Station,
  type Verdict,
} from "../../../src/sim/index.js";

export const TOPICS = ["orders", "reports"];

/** How one seed's people and applications behave. */
export interface Habits {
  /** The scale of their delays, which suits the link's speed. */
  paceMs: number;
  rejecting: number;
  expiring: number;
  cancelling: number;
  large: number;
  /** The first is the busiest. */
  topics: string[];
  /** Whether they follow statuses, without which they never resend or cancel. */
  watching: boolean;
  /** The chance of a message off the one busy stream, where the order is put to the test. */
  variety: number;
  /** After so many sends through wilco.sock, each topic is sent on by an application of its own. */
  movesAfter?: number;
}

/** The applications and the operator at one box, who act at random until they are told to stand down. */
export class Crew {
  readonly consumers: Consumer[];
  /** Keys go with their statuses, so they are no guard at a store that is short of room. */
  repeatsSends = true;
  private watcher;
  private known: Status[] = [];
  private storesReplaced = 0;
  private calm = false;
  private sends = 0;
  private movedAtMs: number | undefined;
  private readonly sockets = new Map<string, Connection>();

  constructor(
    readonly station: Station,
    private readonly addresses: string[],
    private readonly habits: Habits,
    private readonly random: SeededRandom,
    private readonly serial: () => number,
  ) {
    this.consumers = habits.topics.map((topic) => {
      const slowMs = random.pick([0, 5, habits.paceMs, 5 * habits.paceMs]);
      const window = random.pick([1, 1, 2, 8, 1024]);
      return station.consume({ topic, window, decide: () => this.decide(), thinkMs: () => random.between(0, slowMs) });
    });
    this.watcher = this.watch();
  }

  standDown(): void {
    this.calm = true;
  }

  /** Cursors and keys mean nothing to another store. */
  storeReplaced(): void {
    this.storesReplaced++;
    this.known = [];
    this.watcher?.stop();
    this.watcher = this.watch();
  }

  sendSome(): void {
    for (let left = this.random.pick([1, 1, 1, 2, 5]); left > 0; left--) this.sendOne();
  }

  sendOne(choices: Partial<Given<"send">> = {}): void {
    const { random, habits } = this;
    const subject = `message ${this.serial()}`;
    const varied = () => random.chance(habits.variety);
    const expires = random.chance(habits.expiring);
    this.send({
      to: varied() ? this.someAddresses() : [this.addresses.find((name) => name !== this.station.name)!],
      topic: varied() ? random.pick(habits.topics) : habits.topics[0]!,
      precedence: varied() ? random.pick(PRECEDENCES) : "routine",
      ordered: !(varied() && random.chance(0.4)),
      retain: random.chance(0.25),
      subject,
      body: this.newBody(),
      ...(random.chance(0.4) && { key: subject }),
      ...(expires && { ttlMs: Math.ceil(this.delayMs()), holdOnExpiry: random.chance(0.3) }),
      ...choices,
    });
  }

  /** Cancels or prods some message, whatever its state. */
  meddle(): void {
    const status = this.known.length > 0 ? this.random.pick(this.known.slice(-10)) : undefined;
    if (!status) return;
    const { name } = this.random.pick(status.recipients);
    if (this.random.chance(this.habits.cancelling)) this.request("cancel", { id: status.id, ...this.maybeOnly(name) });
    else this.resend(status.id, name);
  }

  replay(to = this.random.pick(this.addresses)): void {
    const { random, habits } = this;
    const topic = random.pick([habits.topics[0]!, random.pick(habits.topics)]);
    this.request("replay", { topic, to: [to], anyRecipient: random.chance(0.3) });
  }

  private watch() {
    if (!this.habits.watching) return undefined;
    return this.station.watch({
      after: "0",
      onUpdate: (status) => this.follow(status),
      onReset: (name) => this.station.time.after(this.delayMs(), () => this.replay(name)),
    });
  }

  private follow(status: Status): void {
    const { random } = this;
    if (status.source !== undefined) return;
    if (!this.known.some(({ id }) => id === status.id)) this.known.push(status);
    for (const { name, cause } of status.recipients) {
      if ((cause !== "rejected" && cause !== "expired") || random.chance(cause === "expired" ? 0.6 : 0.2)) continue;
      this.station.time.after(this.delayMs(), () => {
        if (random.chance(0.2)) this.request("cancel", { id: status.id, to: [name] });
        else this.resend(status.id, name);
      });
    }
  }

  private send(params: Given<"send">): void {
    const { station, random, storesReplaced } = this;
    if (this.sends++ === this.habits.movesAfter) this.move();
    // The reload has yet to be applied.
    if (!station.powered || this.movedAtMs === station.time.nowMs()) return;
    this.socketFor(params.topic).request("send", params, ({ result }) => {
      if (!params.key || !this.repeatsSends || (result && random.chance(0.8))) return;
      station.time.after(this.delayMs(), () =>
        station.whenOn(() => !this.calm && storesReplaced === this.storesReplaced && this.send(params)),
      );
    });
  }

  private move(): void {
    const { station, habits } = this;
    station.grant(Object.fromEntries(habits.topics.map((topic) => [topic, { topics: [topic], precedence: "flash" }])));
    this.movedAtMs = station.time.nowMs();
  }

  private socketFor(topic: string): Connection {
    if (this.movedAtMs === undefined || !this.habits.topics.includes(topic)) return this.station.connection;
    if (!this.sockets.get(topic)?.open) this.sockets.set(topic, this.station.connect(topic));
    return this.sockets.get(topic)!;
  }

  private resend(id: string, name: string): void {
    this.request("resend", { id, ...this.maybeOnly(name), ...(this.random.chance(0.5) && { body: this.newBody() }) });
  }

  private request<M extends "cancel" | "resend" | "replay">(method: M, params: Given<M>): void {
    if (this.station.powered && !this.calm) this.station.connection.request(method, params);
  }

  private decide(): Verdict {
    if (!this.calm && this.random.chance(this.habits.rejecting)) return { fail: `reason ${this.serial()}` };
    return this.random.chance(0.2) ? { note: `note ${this.serial()}` } : "pass";
  }

  private newBody(): Body {
    const { random } = this;
    const mark = `body ${this.serial()} `;
    const large = random.chance(this.habits.large);
    const bytes = large ? random.integer(33_000, 70_000) : random.pick([0, 20, 20, 200, 1500]);
    if (random.chance(0.5)) return bodyOf(mark.padEnd(bytes, "say again "));
    return bodyOf(Buffer.concat([Buffer.from(mark), random.bytes(bytes)]));
  }

  private someAddresses(): string[] {
    return [...new Set([1, 2].slice(this.random.integer(0, 1)).map(() => this.random.pick(this.addresses)))];
  }

  private maybeOnly(name: string) {
    return this.random.chance(0.7) ? { to: [name] } : {};
  }

  private delayMs(): number {
    return this.habits.paceMs * 10 ** this.random.between(-1.5, 1.3);
  }
}
