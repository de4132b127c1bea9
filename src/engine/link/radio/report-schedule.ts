import type { Frame } from "../../../../protocol/frame.js";
import type { Timers } from "../../base/index.js";
import type { Channel } from "../../neighbours/index.js";

/** Reports whose times are closer than this may be heard in either order. */
const ORDER_MS = 300;
/** A report can seem late because it waited in its modem, but never early. So lateness moves the estimate only this much. */
const LATE_GAIN = 0.15;
/** This many reports in a row that are more than a slot late show that the time has moved. */
const LATE_REPORTS = 3;
/** A report is expected for this many periods after the last that was heard. */
const EXPECTED_PERIODS = 3;
/** Frames that reach two modems within this many of their mean waits are likely to start together. */
const CLOSE_ACCESSES = 2;
/** The moment that is left after a frame is at most this share of a usual one. */
const GUARD_SHARE = 0.3;
/** The first report in line is awaited for a frame of this size, and each further one for a usual frame. */
const AWAITED_BYTES = { first: 220, each: 70 };

interface Rhythm {
  /** When its latest report was emitted, as best estimated. */
  atMs: number;
  periodMs: number;
  late: number;
  /** The reports that were due up to this time are awaited no longer. */
  doneMs: number;
}

/**
 * Keeps regular reports apart. A modem does not say that the channel is busy, and frames that wait in several modems
 * often collide when it clears. But reports come at times that every station can foresee. So each waits until those due
 * before its own have been heard, and other traffic waits for a gap between them.
 */
export class ReportSchedule {
  private readonly rhythms = new Map<number, Rhythm>();

  constructor(
    private readonly timers: Timers,
    private readonly channel: Channel,
    private readonly self: number,
  ) {}

  heard(station: number, { items }: Frame, bytes: number, atMs: number): void {
    const { channel, rhythms } = this;
    const old = rhythms.get(station);
    const own = items.flatMap((item) => (item.kind === "refresh" && item.station === undefined ? item : []));
    // A report that is signed has no exact age, but has been heard.
    if (old && own.length === 0 && items.some(({ kind }) => kind === "cast")) old.doneMs = atMs;
    const periodMs = own[0]?.periodMs ?? old?.periodMs;
    if (own.length !== 1 || periodMs === undefined) return;
    const emittedAtMs = atMs - channel.airMs(bytes) - channel.leadMs - own[0]!.ageMs;
    const periods = old ? Math.round((emittedAtMs - old.atMs) / periodMs) : 0;
    if (old && periods === 0) return;
    const lateMs = old && periods <= EXPECTED_PERIODS ? emittedAtMs - old.atMs - periods * periodMs : 0;
    const late = old && lateMs > channel.slotMs ? (old.late + 1) % LATE_REPORTS : 0;
    const isMoved = lateMs <= 0 || (lateMs > channel.slotMs && late === 0);
    const estimateMs = emittedAtMs - (isMoved ? 0 : lateMs - LATE_GAIN * Math.min(lateMs, channel.slotMs));
    // Reports go in order, so those that were due earlier have been missed.
    for (const rhythm of rhythms.values()) rhythm.doneMs = Math.max(rhythm.doneMs, estimateMs - ORDER_MS);
    rhythms.set(station, { atMs: estimateMs, periodMs, late, doneMs: atMs });
  }

  /** After another frame, a report leaves this long for anything that waits in a modem to begin. */
  get guardMs(): number {
    const { channel } = this;
    return Math.min(2 * channel.accessMs, GUARD_SHARE * channel.airMs(AWAITED_BYTES.each));
  }

  /**
   * Until when a frame should wait, unless the reports ahead of it are heard sooner. A report of our own gives the time
   * when it was emitted. The channel has been clear since `quietAtMs`.
   */
  waitsUntilMs(quietAtMs: number, emittedAtMs?: number): number {
    const { channel } = this;
    const closeMs = CLOSE_ACCESSES * channel.accessMs;
    const dueMs: number[] = [];
    for (const [station, { atMs, periodMs, doneMs }] of this.rhythms) {
      // Two stations may disagree on which of two close reports is the earlier, so there the lower number goes first.
      const byMs =
        emittedAtMs === undefined
          ? this.timers.nowMs + closeMs
          : emittedAtMs + (station < this.self ? closeMs : -closeMs);
      const periods = Math.floor((byMs - atMs) / periodMs);
      const latestMs = atMs + periods * periodMs;
      if (periods >= 1 && periods <= EXPECTED_PERIODS && latestMs > doneMs) dueMs.push(latestMs);
    }
    const eachMs = this.guardMs + channel.leadMs + channel.airMs(AWAITED_BYTES.each);
    const firstMs = 2 * channel.leadMs + channel.airMs(AWAITED_BYTES.first);
    // A report that has let a clear channel go by is not coming.
    const awaited = dueMs.filter((atMs) => atMs + channel.burstMs / 2 > this.timers.nowMs).sort((a, b) => a - b);
    return awaited.reduce(
      (untilMs, atMs) => Math.max(untilMs + eachMs, Math.max(atMs, quietAtMs) + firstMs),
      -Infinity,
    );
  }
}
