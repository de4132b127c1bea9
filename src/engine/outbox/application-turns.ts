import { PART_BYTES } from "../../../protocol/records.js";
import { ensureIn, type Context } from "../base/index.js";
import type { Reachability } from "../link/index.js";
import type { Messages } from "./messages.js";
import type { OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";

/** An application with no more than this due or unconfirmed, for one station at one precedence, has no backlog there. */
const LITTLE = { messages: 32, bytes: 8192 };
/** What goes ahead of a backlog takes at most this share of the way to its station. */
const AHEAD_SHARE = 1 / 2;
/** An application that has sent nothing for a while is owed no more than this. */
const MAX_OWED_BYTES = PART_BYTES;

/** The turns at one station and precedence. */
interface Turns {
  /** The bytes that each application has put in parcels. Only their differences mean anything. */
  sentBytes: Map<string | undefined, number>;
  mostBytes: number;
  nextAheadAtMs: number;
}

/**
 * Shares the way to a station among the applications that send there at one precedence. wilco.sock counts as one more.
 * Backlogs get equal bytes, however many streams each has, and an application with little to send goes ahead of them.
 */
export class ApplicationTurns {
  private readonly turns = new Map<string, Turns>();

  constructor(
    private readonly context: Pick<Context, "timers">,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly reach: Reachability,
  ) {}

  /** Whether more than one application has sent in this run. */
  get isShared(): boolean {
    return this.streams.sending.size > 1;
  }

  /** The due streams of each application. The one that has sent least comes first. */
  inOrder(station: number, precedence: number): OutStream[][] {
    const due = [...this.streams.due.of(station, precedence)];
    if (!this.isShared) return [due];
    const groups = new Map<string | undefined, OutStream[]>();
    for (const stream of due) ensureIn(groups, stream.record.application, () => []).push(stream);
    const turns = this.at(station, precedence);
    return [...groups].sort(([a], [b]) => sentBy(turns, a) - sentBy(turns, b)).map(([, streams]) => streams);
  }

  /** The due streams of each application that may now go ahead of another's backlog. */
  ahead(station: number, precedence: number): OutStream[][] {
    const all = [...this.streams.sending.values()]
      .map((queue) => queue.of(station, precedence))
      .filter(({ size }) => size > 0);
    if (all.length < 2) return [];
    if (this.context.timers.nowMs < (this.turns.get(turnsKey(station, precedence))?.nextAheadAtMs ?? -Infinity))
      return [];
    const light = all.filter((streams) => this.isLittle(streams));
    if (light.length === all.length) return [];
    return light.map((streams) => [...streams].filter(({ isDue }) => isDue)).filter(({ length }) => length > 0);
  }

  count(station: number, { record: { application, precedence } }: OutStream, bytes: number): void {
    if (!this.isShared) return;
    const turns = this.at(station, precedence);
    const sentBytes = sentBy(turns, application) + bytes;
    turns.sentBytes.set(application, sentBytes);
    turns.mostBytes = Math.max(turns.mostBytes, sentBytes);
  }

  wentAhead(station: number, precedence: number, bytes: number): void {
    const sendingMs = bytes / this.reach.pace(station).bytesPerMs;
    this.at(station, precedence).nextAheadAtMs = this.context.timers.nowMs + sendingMs / AHEAD_SHARE;
  }

  private at(station: number, precedence: number): Turns {
    const make = (): Turns => ({ sentBytes: new Map(), mostBytes: 0, nextAheadAtMs: -Infinity });
    return ensureIn(this.turns, turnsKey(station, precedence), make);
  }

  private isLittle(streams: ReadonlySet<OutStream>): boolean {
    let [count, bytes] = [0, 0];
    for (const stream of streams) {
      count += stream.ranges.placesIn("due") + stream.ranges.placesIn("sent");
      if (count > LITTLE.messages) return false;
      for (const { first, last } of stream.ranges.findAll(["due", "sent"], stream.floor))
        for (let seq = first; seq <= last; seq++) bytes += this.messages.at(stream, seq).size;
      if (bytes > LITTLE.bytes) return false;
    }
    return true;
  }
}

const turnsKey = (station: number, precedence: number): string => `${station} ${precedence}`;

function sentBy({ sentBytes, mostBytes }: Turns, application: string | undefined): number {
  return Math.max(sentBytes.get(application) ?? 0, mostBytes - MAX_OWED_BYTES);
}
