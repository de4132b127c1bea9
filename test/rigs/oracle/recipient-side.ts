import type { Notifications } from "../../../protocol/api/types.js";
import type { Answer } from "../../../src/api/session.js";
import type { Entry } from "../../../src/sim/index.js";
import { digestOf, type Ledger, type Letter, type Made } from "./ledger.js";
import { between } from "./losses.js";
import type { Breach } from "./oracle.js";

type Message = Notifications["message"];

/** What a store must still know as a recipient. Plain data, so that a backup can copy it. */
export interface RecipientMemory {
  seen: Set<string>;
  /** When each was last passed. */
  passed: Map<string, number>;
  /** The highest `seq` passed in each stream. */
  watermarks: Map<string, number>;
}

export const newRecipientMemory = (): RecipientMemory => ({
  seen: new Set(),
  passed: new Map(),
  watermarks: new Map(),
});

interface Hands {
  window: number;
  holding: Map<string, Message>;
}

/** Promise 4: checks every hand-over. It expects consumers that answer properly, on their own connection. */
export class RecipientSide {
  private readonly hands = new Map<number, Hands>();
  private readonly subjects = new Map<Made, Message>();
  private readonly places = new Map<string, string>();
  private readonly occupants = new Map<string, string>();

  constructor(
    private readonly ledger: Ledger,
    private readonly breach: Breach,
  ) {}

  called(made: Made): void {
    const { call, connection } = made;
    if (call.method === "consume") this.hands.set(connection, { window: call.params.window, holding: new Map() });
    if (call.method !== "pass" && call.method !== "fail") return;
    const holding = this.hands.get(connection)?.holding;
    const message = holding?.get(call.params.id);
    if (!message) return;
    this.subjects.set(made, message);
    this.ledger.judged.set(made, digestOf(message.body));
    if (call.method === "pass") holding!.delete(message.id);
  }

  answered(made: Made, answer: Answer, entry: Entry, memory: RecipientMemory): void {
    const message = this.subjects.get(made);
    if (!message) return;
    const { id, stream, seq } = message;
    if ("refusal" in answer) {
      const { code } = answer.refusal;
      if (code !== "store_failed") this.breach(4, `a proper ${made.call.method} of ${id} was refused: ${code}`);
    } else if (made.call.method === "fail") {
      const { holding } = this.hands.get(made.connection)!;
      for (const held of holding.values()) if (held.stream === stream) holding.delete(held.id);
    } else {
      const letter = this.ledger.letters.get(message.subject!);
      if (letter) this.checkTurn(id, letter, entry, new Map(), "passed");
      memory.passed.set(id, entry.atMs);
      memory.watermarks.set(stream, Math.max(seq, memory.watermarks.get(stream) ?? 0));
    }
  }

  handedOver(message: Message, connection: number, entry: Entry, memory: RecipientMemory): void {
    const { id, stream, seq } = message;
    const { station } = entry;
    const letter = this.ledger.letters.get(message.subject!);
    if (!letter) return this.breach(4, `${id} was handed over but never sent`);
    const replayed = this.ledger.replayed(letter, station);
    const { window, holding } = this.hands.get(connection)!;
    this.checkContent(message, letter, replayed, entry);
    this.checkPlace(message, letter, replayed, entry);
    this.checkTurn(id, letter, entry, holding, "handed over");
    if (message.withdrawn) this.withdrawn(message, message.withdrawn, entry);
    const sincePass = between(memory.passed.get(id) ?? Infinity, entry.atMs);
    const isMarkedRepeat = message.redelivered && this.ledger.losses.releasedId(station, id, sincePass);
    if (memory.passed.has(id) && !isMarkedRepeat) this.breach(4, `${id} was handed over again after its pass`);
    if (memory.seen.has(id) && !message.redelivered) this.breach(4, `${id} was seen before and does not say so`);
    if (seq <= (memory.watermarks.get(stream) ?? 0) && !isMarkedRepeat)
      this.breach(4, `${id} lies below its stream's watermark`);
    if (holding.has(id)) this.breach(4, `${id} was handed over while it was in hand`);
    const ahead = [...holding.values()].filter((held) => held.stream === stream);
    if (ahead.length >= window) this.breach(4, `${id} was handed over beyond the window of ${window}`);
    if (ahead.some((held) => held.seq >= seq)) this.breach(4, `${id} was handed over after a later one`);
    holding.set(id, message);
    memory.seen.add(id);
  }

  withdrawnInHand({ id, cause }: Notifications["withdrawn"], connection: number, entry: Entry): void {
    const message = this.hands.get(connection)?.holding.get(id);
    if (message) this.withdrawn(message, cause, entry);
  }

  private withdrawn({ id, subject }: Message, cause: "cancelled" | "expired", { station, atMs }: Entry): void {
    const letter = this.ledger.letters.get(subject!)!;
    // A restored or cloned recipient may hold what its other store has settled.
    const caused =
      cause === "cancelled"
        ? this.ledger.cancels(id, station).length > 0 || this.ledger.outcomeLost(id, letter, station, atMs)
        : this.ledger.mayHaveExpired(letter, atMs);
    if (!caused) this.breach(3, `${id} was withdrawn as ${cause} with no cause`);
  }

  private checkContent(message: Message, letter: Letter, replayed: boolean, { station, atMs }: Entry): void {
    const { id, from, topic, precedence } = message;
    const { params, first } = letter;
    if (!this.ledger.addressed(letter, station) && !replayed) this.breach(4, `${id} was not meant for ${station}`);
    if (from !== first.station || topic !== params.topic || precedence !== params.precedence) {
      this.breach(4, `${id} arrived with another sender, topic or precedence`);
    }
    if (!this.ledger.versions(id, letter).includes(digestOf(message.body))) this.breach(4, `${id} has a strange body`);
    if (message.ageMs > atMs - first.atMs + 1) {
      this.breach(6, `${id} claims an age of ${message.ageMs} ms after ${atMs - first.atMs} ms`);
    }
  }

  private checkPlace({ id, stream, seq }: Message, letter: Letter, replayed: boolean, entry: Entry): void {
    const { station, atMs } = entry;
    const place = `${station} ${stream} ${seq}`;
    const before = this.places.get(`${station} ${id}`) ?? place;
    const occupant = this.occupants.get(place) ?? id;
    const lapsed =
      (this.ledger.mayHaveExpired(letter, atMs) && !letter.params.holdOnExpiry) ||
      this.ledger.forgottenByBoth(id, letter, station, atMs);
    const wentLast = replayed || (lapsed && this.ledger.resends(id, station).length > 0);
    if (before !== place && !wentLast) this.breach(4, `${id} moved from ${before} to ${place}`);
    if (occupant !== id) this.breach(4, `${id} and ${occupant} share the place ${place}`);
    if (!letter.params.ordered && (stream !== id || seq !== 1)) this.breach(4, `${id} is unordered but is at ${place}`);
    this.places.set(`${station} ${id}`, place);
    this.occupants.set(place, id);
  }

  /** Each message in front must be passed, cancelled, expired or, for a hand-over, in the same hands. */
  private checkTurn(id: string, letter: Letter, entry: Entry, holding: Map<string, Message>, what: string): void {
    const { ledger } = this;
    const { station, atMs } = entry;
    if (!letter.recipients.includes(station)) return;
    for (const { id: earlierId, letter: earlier } of letter.behind) {
      if (earlierId === undefined || !earlier.recipients.includes(station)) continue;
      const cleared =
        holding.has(earlierId) ||
        ledger.verdicts("pass", earlierId, station).length > 0 ||
        ledger.cancels(earlierId, station).length > 0 ||
        (ledger.mayHaveExpired(earlier, atMs) && !earlier.params.holdOnExpiry);
      if (!cleared) this.breach(4, `${id} was ${what} ahead of ${earlierId}`);
    }
  }
}
