import { frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import type { Frame } from "../../../protocol/frame.js";
import type { Context } from "../context.js";
import { Exchange } from "./exchange.js";
import type { Timing } from "./timing.js";
import type { Turns } from "./turns.js";

/** Who has the floor of a radio channel, pieced together from every frame heard, whoever it is for. */
export class Floor {
  /** Other stations' exchanges that are not over, or that we have yet to answer, by asker. */
  private readonly exchanges = new Map<number, Exchange>();
  /** When the bursts that are on air will end, and the bursts that have been announced, by station. */
  private readonly onAir = new Map<number, number>();
  private readonly reserved = new Map<number, number>();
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

  /** Returns when the sender's burst will end. */
  heard(station: number, frame: Frame, bytes: number, atMs: number, own: Exchange | undefined): number {
    const { traits, timing } = this;
    const { blockMs } = traits;
    const endsAtMs =
      atMs + (blockMs > 0 ? Math.ceil(frame.remainingMs / blockMs) * blockMs : frame.remainingMs) + traits.tailMs;
    const reserveMs = frame.items.find((item) => item.kind === "reserve")?.ms ?? 0;
    this.onAir.set(station, endsAtMs);
    this.garbled = false;
    if (frame.items.some((item) => item.kind === "echo")) {
      const asker = frame.told[0] ?? 0;
      const exchange = asker === this.self ? own : this.exchanges.get(asker);
      exchange?.heardAnswer(station, endsAtMs);
      for (const item of frame.items)
        if (exchange && item.kind === "want") exchange.want = Math.min(exchange.want, item.precedence);
      // This is how a station that cannot hear the asker learns to keep quiet.
      if (reserveMs > 0 && asker !== this.self) this.reserved.set(asker, endsAtMs + reserveMs + timing.exchangeMs);
    } else {
      const exchange = new Exchange(timing, station, frame.asked, frame.precedence, frame.more, endsAtMs);
      exchange.reserveMs = reserveMs;
      this.exchanges.set(station, exchange);
      this.turns.follow(exchange);
      this.reserved.delete(station);
      if (reserveMs > 0) this.reserved.set(station, exchange.endAtMs + timing.leadMs + frameAirMs(traits, traits.mtu));
    }
    this.update(atMs - frameAirMs(traits, bytes) - traits.keyUpMs);
    return endsAtMs;
  }

  carrier(busy: boolean, atMs: number): void {
    this.turns.setCarrier(busy);
    if (busy) {
      this.garbled = true;
      this.turns.busy(atMs - this.traits.keyUpMs, Math.max(this.turns.quietSinceMs, atMs));
      return;
    }
    // Somebody may have understood what we could not, and be about to answer it.
    if (this.garbled) this.turns.busy(-Infinity, Math.max(this.turns.quietSinceMs, atMs + this.timing.slotMs));
  }

  /** Our own burst, or our wait for its answers, lasts until then. */
  holdUntil(atMs: number): void {
    this.ownUntilMs = atMs;
    this.update(-Infinity);
  }

  answered(exchange: Exchange, endsAtMs: number): void {
    exchange.heardAnswer(this.self, endsAtMs);
    if (exchange.reserveMs > 0)
      this.reserved.set(exchange.asker, endsAtMs + exchange.reserveMs + this.timing.exchangeMs);
    this.update(-Infinity);
  }

  forgetOwed(): void {
    for (const exchange of this.owed) this.exchanges.delete(exchange.asker);
  }

  private owes(exchange: Exchange): boolean {
    return exchange.order.includes(this.self) && !exchange.answered.has(this.self);
  }

  private update(busySinceMs: number): void {
    const ends = [...this.exchanges.values()].map(({ endAtMs }) => endAtMs);
    this.turns.busy(busySinceMs, Math.max(this.ownUntilMs, ...ends, ...this.onAir.values(), ...this.reserved.values()));
    const pastMs = this.context.nowMs - this.timing.turnMs;
    for (const [asker, exchange] of this.exchanges)
      if (exchange.endAtMs < pastMs && !this.owes(exchange)) this.exchanges.delete(asker);
    for (const times of [this.onAir, this.reserved])
      for (const [station, atMs] of times) if (atMs < pastMs) times.delete(station);
  }
}
