import { frameAirMs, type LinkTraits } from "../../../../protocol/airtime.js";
import { isAnswer, type Frame } from "../../../../protocol/frame.js";
import type { Context } from "../../base/index.js";
import type { Timing } from "../../neighbours/index.js";
import { Exchange } from "./exchange.js";
import type { Turns } from "./turns.js";

/** Who has the floor of a radio channel, pieced together from every frame heard, whoever it is for. */
export class ChannelOccupancy {
  /** Other stations' exchanges that are not over, or that we have yet to answer, by asker. */
  private readonly exchanges = new Map<number, Exchange>();
  /** When the bursts that are on air will end, by station. */
  private readonly onAir = new Map<number, number>();
  private reserved: { station: number; untilMs: number } | undefined;
  private ownUntilMs = -Infinity;
  private garbled = false;

  constructor(
    private readonly context: Context,
    private readonly traits: LinkTraits,
    private readonly timing: Timing,
    private readonly turns: Turns,
    private readonly self: number,
  ) {}

  /** When nobody that we hear will be transmitting. */
  get clearAtMs(): number {
    return Math.max(-Infinity, ...this.onAir.values());
  }

  /** The exchanges in which it is still our turn to answer. */
  get owed(): Exchange[] {
    return [...this.exchanges.values()].filter((exchange) => this.owes(exchange));
  }

  /** Whether the station's last frame promised that its burst would still be going on now. */
  inBurst(station: number, atMs: number): boolean {
    return (this.onAir.get(station) ?? -Infinity) + this.timing.gatherMs > atMs;
  }

  /** Returns when the sender's burst will end. */
  heard(station: number, frame: Frame, bytes: number, atMs: number, own: Exchange | undefined): number {
    const { traits, timing } = this;
    const { blockMs } = traits;
    const leftMs = frame.remainingMs + (traits.endMs ?? 0);
    const endsAtMs = atMs + (blockMs > 0 ? Math.ceil(leftMs / blockMs) * blockMs : leftMs) + traits.tailMs;
    const reserveMs = frame.items.find((item) => item.kind === "reserve")?.ms ?? 0;
    this.onAir.set(station, endsAtMs);
    this.garbled = false;
    if (isAnswer(frame)) {
      const asker = frame.told[0] ?? 0;
      const exchange = asker === this.self ? own : this.exchanges.get(asker);
      exchange?.heardAnswer(station, endsAtMs);
      for (const item of frame.items)
        if (exchange && item.kind === "want") exchange.want = Math.min(exchange.want, item.precedence);
      if (exchange) exchange.unfinished ||= frame.items.some((item) => item.kind === "need");
      if (reserveMs > 0) this.grant(asker, exchange, endsAtMs, reserveMs);
    } else {
      const exchange = new Exchange(timing, station, frame.asked, frame.precedence, frame.more, endsAtMs);
      exchange.reserveMs = reserveMs;
      this.exchanges.set(station, exchange);
      this.turns.follow(exchange);
      if (this.reserved?.station === station) this.reserved = undefined;
    }
    this.update(atMs - frameAirMs(traits, bytes) - traits.keyUpMs);
    return endsAtMs;
  }

  carrier(busy: boolean, atMs: number): void {
    this.turns.carrierBusy = busy;
    if (busy) {
      this.garbled = true;
      this.turns.busy(atMs - this.traits.keyUpMs, Math.max(this.turns.quietAtMs, atMs));
      return;
    }
    // Somebody may have understood what we could not, and be about to answer it.
    if (this.garbled) this.turns.busy(-Infinity, Math.max(this.turns.quietAtMs, atMs + this.timing.slotMs));
  }

  /** Our own burst, or our wait for its answers, lasts until then. */
  occupyUntil(atMs: number): void {
    this.ownUntilMs = atMs;
    this.update(-Infinity);
  }

  answered(exchange: Exchange, endsAtMs: number): void {
    exchange.heardAnswer(this.self, endsAtMs);
    if (exchange.reserveMs > 0) this.grant(exchange.asker, exchange, endsAtMs, exchange.reserveMs);
    this.update(-Infinity);
  }

  forgetOwed(): void {
    for (const exchange of this.owed) this.exchanges.delete(exchange.asker);
  }

  /** Those who hear the asker wait only for its first frames. The rest know of its burst from the answer alone. */
  private grant(asker: number, exchange: Exchange | undefined, answeredAtMs: number, reserveMs: number): void {
    const { traits, timing } = this;
    const noticedMs = Math.min(2 * frameAirMs(traits, traits.mtu), reserveMs) + traits.blockMs;
    const untilMs = (exchange ? exchange.endAtMs + noticedMs : answeredAtMs + reserveMs) + 2 * timing.exchangeMs;
    this.reserved = asker === this.self ? undefined : { station: asker, untilMs };
    this.turns.grant(exchange);
  }

  private owes(exchange: Exchange): boolean {
    return exchange.order.includes(this.self) && !exchange.answered.has(this.self);
  }

  private update(busySinceMs: number): void {
    const ends = [...this.exchanges.values()].map(({ endAtMs }) => endAtMs);
    this.turns.busy(
      busySinceMs,
      Math.max(this.ownUntilMs, ...ends, ...this.onAir.values(), this.reserved?.untilMs ?? -Infinity),
    );
    const pastMs = this.context.timers.nowMs - this.timing.turnMs;
    for (const [asker, exchange] of this.exchanges)
      if (exchange.endAtMs < pastMs && !this.owes(exchange)) this.exchanges.delete(asker);
    for (const [station, atMs] of this.onAir) if (atMs < pastMs) this.onAir.delete(station);
  }
}
