import { burstAirMs } from "../../../../protocol/airtime.js";
import { isAnswer } from "../../../../protocol/frame.js";
import type { Hearing, SenderParts } from "../sender.js";
import { isShortBurst, Exchange } from "./exchange.js";
import type { Turns } from "./turns.js";

/** A collision is not heard, and shows only as frames that were missed. More of those in a row were an outage. */
const MAX_MISSED_FRAMES = 3;

/** Who is using a radio channel and until when, worked out from every frame that is heard, whoever it is for. */
export class ChannelOccupancy {
  /** Other stations' exchanges that are not over, or that we have yet to answer, by asker. */
  private readonly exchanges = new Map<number, Exchange>();
  /** When the bursts that are on air will end, by station. */
  private readonly onAir = new Map<number, number>();
  private reserved: { station: number; untilMs: number } | undefined;
  private ownUntilMs = -Infinity;
  /** A carrier has been sensed, and no frame has come of it. */
  private isGarbled = false;
  private carrierSinceMs = -Infinity;

  constructor(
    private readonly parts: Pick<SenderParts, "timers" | "channel" | "directory" | "link">,
    private readonly turns: Turns,
  ) {}

  /** When no station that we hear will be transmitting. */
  get clearAtMs(): number {
    return Math.max(...this.onAir.values());
  }

  /** The exchanges that we have yet to answer. */
  get owed(): Exchange[] {
    return [...this.exchanges.values()].filter((exchange) => this.owes(exchange));
  }

  /** Whether the station's last frame said that its burst would still be going on at this time. */
  isInBurst(station: number, atMs: number): boolean {
    return (this.onAir.get(station) ?? -Infinity) + this.parts.channel.gatherMs > atMs;
  }

  /** `own` is our exchange, if the frame answers it. Returns when the sender's burst will end. */
  heard({ neighbour: { station }, frame, bytes, atMs, missed }: Hearing, own: Exchange | undefined): number {
    const { channel, directory, link } = this.parts;
    const { blockMs, endMs = 0 } = channel;
    const leftMs = frame.remainingMs + endMs;
    const endsAtMs = atMs + (blockMs > 0 ? Math.ceil(leftMs / blockMs) * blockMs : leftMs) + channel.tailMs;
    const reserveMs = frame.items.find((item) => item.kind === "reserve")?.ms ?? 0;
    const [asker] = frame.told;
    this.onAir.set(station, endsAtMs);
    this.isGarbled = false;
    if (!frame.asked.includes(directory.self) && !frame.told.includes(directory.self)) {
      const airMs = channel.airMs(bytes) + (frame.remainingMs === 0 ? channel.keyUpMs : 0);
      link.othersLoad.add(atMs, (1 + Math.min(missed, MAX_MISSED_FRAMES)) * airMs);
    }
    if (!isAnswer(frame)) {
      const { asked, precedence, more } = frame;
      // The rest of the burst may be in another batch, which waits for the channel and keys up again.
      const pauseMs = channel.batchMs && frame.remainingMs > 0 ? burstAirMs(channel, 0) + 3 * channel.accessMs : 0;
      const earlier = this.exchanges.get(station);
      const endsLongBurst = earlier?.isShort === false && earlier.answered.size === 0;
      const isShort = !endsLongBurst && isShortBurst(channel, channel.airMs(bytes) + frame.remainingMs);
      const exchange = new Exchange(
        channel,
        station,
        { asked, precedence, more, reserveMs, isShort },
        endsAtMs + pauseMs,
      );
      this.exchanges.set(station, exchange);
      this.turns.follow(exchange);
      if (this.reserved?.station === station) this.reserved = undefined;
    } else if (asker !== undefined) {
      const exchange = own ?? this.exchanges.get(asker);
      exchange?.heardAnswer(station, endsAtMs, frame.items);
      if (reserveMs > 0) this.grant(asker, exchange, endsAtMs, reserveMs);
    }
    this.update(atMs - channel.airMs(bytes) - channel.keyUpMs);
    return endsAtMs;
  }

  carrier(isBusy: boolean, atMs: number): void {
    const { turns } = this;
    const { keyUpMs, slotMs } = this.parts.channel;
    turns.isCarrierBusy = isBusy;
    this.isGarbled ||= isBusy;
    if (isBusy) this.carrierSinceMs = atMs - keyUpMs;
    else turns.addSpell({ fromMs: this.carrierSinceMs, untilMs: atMs, isGarbled: this.isGarbled });
    if (isBusy) turns.busy(atMs - keyUpMs, Math.max(turns.quietAtMs, atMs));
    // Another station may have understood what we could not, and be about to answer it.
    else if (this.isGarbled) turns.busy(turns.quietAtMs, Math.max(turns.quietAtMs, atMs + slotMs));
  }

  /** Notes that our own burst, or our wait for its answers, lasts until this time. */
  occupyUntil(atMs: number): void {
    const { nowMs } = this.parts.timers;
    if (atMs > Math.max(this.ownUntilMs, nowMs))
      this.turns.addSpell({ fromMs: nowMs, untilMs: atMs, isGarbled: false });
    this.ownUntilMs = atMs;
    this.update(-Infinity);
  }

  /** Notes our own answer. */
  answered(exchange: Exchange, endsAtMs: number): void {
    exchange.heardAnswer(this.parts.directory.self, endsAtMs, []);
    if (exchange.reserveMs > 0) this.grant(exchange.asker, exchange, endsAtMs, exchange.reserveMs);
    this.update(-Infinity);
  }

  forgetOwed(): void {
    for (const exchange of this.owed) this.exchanges.delete(exchange.asker);
  }

  /** A station that hears the asker waits only for its first frames. Any other waits for the whole reservation. */
  private grant(asker: number, exchange: Exchange | undefined, answeredAtMs: number, reserveMs: number): void {
    const { channel, directory } = this.parts;
    const noticedMs = Math.min(2 * channel.airMs(channel.mtu), reserveMs) + channel.blockMs;
    const untilMs = (exchange ? exchange.endAtMs + noticedMs : answeredAtMs + reserveMs) + 2 * channel.exchangeMs;
    this.reserved = asker === directory.self ? undefined : { station: asker, untilMs };
    this.turns.grant(exchange);
  }

  private owes({ order, answered }: Exchange): boolean {
    return order.includes(this.parts.directory.self) && !answered.has(this.parts.directory.self);
  }

  private update(busySinceMs: number): void {
    const { exchanges, onAir } = this;
    let untilMs = Math.max(this.ownUntilMs, this.reserved?.untilMs ?? -Infinity);
    const pastMs = this.parts.timers.nowMs - this.parts.channel.turnMs;
    for (const exchange of exchanges.values()) {
      const { endAtMs } = exchange;
      untilMs = Math.max(untilMs, endAtMs);
      if (endAtMs < pastMs && !this.owes(exchange)) exchanges.delete(exchange.asker);
    }
    for (const [station, atMs] of onAir) {
      untilMs = Math.max(untilMs, atMs);
      if (atMs < pastMs) onAir.delete(station);
    }
    this.turns.busy(busySinceMs, untilMs);
  }
}
