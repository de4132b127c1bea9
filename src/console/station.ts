import { once } from "node:events";
import { connect, WilcoError, type Client, type Info } from "../client/index.js";
import type { Log } from "../common/log.js";
import { pause } from "../common/retry.js";
import { Agents } from "./agents.js";
import { LinkHistory, SAMPLE_MS } from "./link-history.js";
import { Listings } from "./listings.js";
import { PATIENCE_MS, within } from "./orders.js";

const RETRY_MS = 1000;

/** The console's side of one gateway, and what it remembers of it. */
export class Station {
  readonly history = new LinkHistory();
  readonly agents = new Agents();
  listings = new Listings(this.agents);
  private readonly closing = new AbortController();
  private connected: Client | undefined;
  private asking: Promise<Info> | undefined;
  private absence = "The console is starting.";
  private running: Promise<void> | undefined;

  constructor(
    private readonly socket: string,
    private readonly log: Log,
  ) {}

  get client(): Client {
    if (!this.connected) throw new WilcoError("no_gateway", this.absence);
    return this.connected;
  }

  start(): void {
    this.running = this.run();
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all([this.running, this.agents.roll.close()]);
  }

  /** It never reconnects, since a command that waited, such as one that lifts EMCON, could act long afterwards. */
  connect(onDisconnect?: () => void): Promise<Client> {
    return connect({ socket: this.socket, reconnectForMs: 0, onDisconnect });
  }

  /** Callers share one call, so that they do not pile up at a gateway that hangs. */
  info(): Promise<Info> {
    const asking = (this.asking ??= this.client.info().finally(() => (this.asking = undefined)));
    return within(PATIENCE_MS, "The gateway is running, but does not answer.", asking);
  }

  private async run(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      await this.attend().catch(({ message }: Error) => {
        if (message !== this.absence && !signal.aborted) this.log.warn({ reason: message }, "waiting for the gateway");
        this.absence = message;
      });
      await pause(RETRY_MS, signal);
    }
  }

  /** Lasts as long as the gateway does. */
  private async attend(): Promise<void> {
    const lost = new AbortController();
    const client = (this.connected = await this.connect(() => lost.abort()));
    const sample = (): void =>
      void this.info()
        .then((info) => this.history.add(info, performance.now()))
        // Also while nobody looks, since it matters when an answer came.
        .then(() => this.agents.readAnswers(client))
        .catch(() => undefined);
    const sampler = setInterval(sample, SAMPLE_MS);
    try {
      await this.info();
      this.listings = new Listings(this.agents);
      this.absence = "The gateway has gone.";
      this.log.info({}, "the gateway is running");
      sample();
      const ending = AbortSignal.any([lost.signal, this.closing.signal]);
      if (!ending.aborted) await once(ending, "abort");
    } finally {
      clearInterval(sampler);
      this.connected = undefined;
      await client.close();
    }
  }
}
