import type { Client } from "../../client/index.js";
import type { Log } from "../../common/log.js";
import { digest, type Facts } from "./cot.js";
import type { Device } from "./device.js";
import { BoundedMap } from "../../common/bounded-map.js";

export const POSITIONS = "tak";
/** A client's report of itself, which tells the net where to send its chat. */
export const OWN_POSITION = "tak.own";
/** With the next, it keeps what a new client is sent to half of what would get it dropped. */
const MAX_POSITIONS = 2048;
const MAX_REPLAYED_BYTES = 2 * 1024 * 1024;
export const MAX_POSITION_CHARACTERS = 16_384;

/** The latest position of each uid: for clients that connect later, and for the gateway when it can take it. */
export class Positions {
  private readonly known = new BoundedMap<string, { facts: Facts; xml: string; untilMs: number }>(MAX_POSITIONS);
  private readonly unsent = new BoundedMap<string, { body: Uint8Array; type: string; untilMs: number }>(MAX_POSITIONS);
  private client: Client | undefined;
  private emitting = false;

  constructor(
    private readonly to: string[] | undefined,
    private readonly log: Log,
  ) {}

  keep(facts: Facts, xml: string): void {
    this.known.set(facts.uid, { facts, xml, untilMs: performance.now() + facts.lifeMs });
  }

  forget(uid: string): void {
    this.known.delete(uid);
  }

  showAll(device: Device): void {
    let bytes = 0;
    for (const { facts, xml, untilMs } of [...this.known.values()].reverse()) {
      if (untilMs < performance.now()) continue;
      bytes += Buffer.byteLength(xml);
      if (bytes > MAX_REPLAYED_BYTES) return;
      void device.show(facts, xml);
    }
  }

  send({ uid, lifeMs }: Facts, body: Uint8Array, isOwn: boolean): void {
    this.unsent.set(uid, { body, type: isOwn ? OWN_POSITION : POSITIONS, untilMs: performance.now() + lifeMs });
    void this.emit();
  }

  start(client: Client): void {
    this.client = client;
    void this.emit();
  }

  private async emit(): Promise<void> {
    if (!this.client || this.emitting) return;
    this.emitting = true;
    for (const [uid, { body, type, untilMs }] of this.unsent) {
      this.unsent.delete(uid);
      const ttlMs = Math.ceil((untilMs - performance.now()) / 1000) * 1000;
      if (ttlMs <= 0) continue;
      // A source for each uid keeps the steps between a track's versions small.
      const source = `tak/${digest(uid).slice(0, 8)}`;
      await this.client
        .emit({ source, type, body, ttlMs, replaces: "p", stations: this.to })
        .catch(({ message }: Error) => this.log.warn({ reason: message }, "a position was not sent"));
    }
    this.emitting = false;
  }
}
