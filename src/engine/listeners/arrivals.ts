import { Refusal, refusalOr } from "../../../protocol/api/errors.js";
import type { HandOff } from "../../../protocol/hand-off.js";
import { Deadlines } from "../base/index.js";
import type { Claims } from "./claims.js";
import type { Doubts } from "./doubts.js";
import type { Migration } from "./migration.js";
import type { ListenerParts } from "./parts.js";

const MAX_WAITING = 64;
/** The waits double from two round trips, so on IP the last check comes after about an hour. */
const MAX_CHECKS = 11;
const REASON = "another listener has that name";

interface Arrival {
  from: number;
  handOff: HandOff;
  checks: number;
}

/**
 * Decides whether a hand-off is from an heir of its listener. If it seems not to be, this station may have missed that
 * the name was freed. So the hand-off waits while the recorded station is asked, and only then fails.
 */
export class Arrivals {
  private readonly waiting = new Map<string, Arrival>();
  private readonly retries: Deadlines<string>;

  constructor(
    private readonly parts: ListenerParts,
    private readonly claims: Claims,
    private readonly doubts: Doubts,
    private readonly migration: Migration,
  ) {
    this.retries = new Deadlines(parts.context.timers);
  }

  take(id: string, from: number, handOff: HandOff): void {
    this.decide(id, { from, handOff, checks: 0 });
  }

  advance(): void {
    for (const id of [...this.retries.takeDue()]) this.decide(id, this.waiting.get(id)!);
  }

  private decide(id: string, { from, handOff, checks }: Arrival): void {
    const { context, directory, flood, locations, heirs, inbox } = this.parts;
    const { listener } = handOff;
    const known = locations.of(listener);
    this.waiting.delete(id);
    this.retries.delete(id);
    const isAllowed = this.claims.isOpen(listener) || heirs.allow(listener, known!, { ...handOff, station: from });
    if (!isAllowed && checks < MAX_CHECKS && this.waiting.size < MAX_WAITING && directory.has(from)) {
      const atMs = context.timers.nowMs + 2 ** (checks + 1) * flood.roundTripMs;
      this.doubts.check(listener);
      this.waiting.set(id, { from, handOff, checks: checks + 1 });
      this.retries.set(id, atMs);
      return context.timers.wakeAt(atMs);
    }
    context.timers.wakeNow();
    // While it waited, its sender may have cancelled it or left the net.
    if (
      refusalOr(() => (isAllowed ? inbox.verdicts.pass(id, undefined) : inbox.verdicts.fail(id, REASON))) instanceof
      Refusal
    )
      return;
    if (isAllowed) this.migration.arrive(from, handOff);
    else this.doubts.logRefusal(listener, from, known!);
  }
}
