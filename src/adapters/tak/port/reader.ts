import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { XmlStream, type Element } from "../codec/xml.js";

const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;
/** A read of this size is part of a file, and more is likely to follow. */
export const BURST_BYTES = 4096;
const LULL_MS = 50;
const MAX_WAIT_MS = 1000;
const UNFINISHED_MS = 60_000;

/**
 * What is read from one connection. A client that hangs up with something unread discards what it has yet to transmit.
 * So bytes are taken as fast as they come, and their events are dealt with afterwards, even if the client has gone.
 */
export class Reader {
  /** Resolves when no more will be heard, with the fault if that was the cause. */
  readonly finished: Promise<string | undefined>;
  private readonly stream = new XmlStream();
  private readonly backlog: Buffer[] = [];
  private backlogBytes = 0;
  private burstAtMs = -Infinity;
  private hasEnded = false;
  private fault: string | undefined;
  private unfinished: NodeJS.Timeout | undefined;
  private wake = (): void => undefined;

  constructor(
    private readonly socket: Socket,
    private readonly hear: (event: Element) => void,
  ) {
    socket.on("data", (chunk) => this.take(chunk));
    for (const name of ["end", "close"]) socket.on(name, () => this.end());
    this.finished = this.run()
      .catch(({ message }: Error) => (this.fault = message))
      .finally(() => clearTimeout(this.unfinished));
  }

  /** Nothing more is heard, not even what has been read. */
  abandon(fault: string): void {
    this.fault ??= fault;
    this.wake();
  }

  private take(chunk: Buffer): void {
    if (this.fault) return;
    this.backlog.push(chunk);
    this.backlogBytes += chunk.length;
    if (chunk.length >= BURST_BYTES) this.burstAtMs = performance.now();
    if (this.backlogBytes > MAX_BACKLOG_BYTES) this.socket.pause();
    this.wake();
  }

  private end(): void {
    this.hasEnded = true;
    this.wake();
  }

  private async run(): Promise<string | undefined> {
    while (!this.fault && (!this.hasEnded || this.backlog.length > 0)) {
      if (this.backlog.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
      await this.lull();
      for (const chunk of this.backlog.splice(0)) await this.parse(chunk);
    }
    return this.fault ?? (this.stream.midDocument ? "it hung up in the middle of an event" : undefined);
  }

  private async lull(): Promise<void> {
    const latestMs = performance.now() + MAX_WAIT_MS;
    while (!this.hasEnded && performance.now() < Math.min(this.burstAtMs + LULL_MS, latestMs)) await sleep(LULL_MS);
  }

  private async parse(chunk: Buffer): Promise<void> {
    for (const event of this.stream.read(chunk)) {
      if (this.fault) return;
      this.unfinished = void clearTimeout(this.unfinished);
      this.hear(event);
      await new Promise(setImmediate);
    }
    if (this.stream.midDocument)
      this.unfinished ??= setTimeout(() => this.abandon("an event was never finished"), UNFINISHED_MS);
    this.backlogBytes -= chunk.length;
    if (this.backlogBytes <= MAX_BACKLOG_BYTES) this.socket.resume();
  }
}
