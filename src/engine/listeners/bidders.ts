import { refusalOr } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/methods.js";
import type { Caller } from "../base/index.js";
import type { ListenerParts } from "./parts.js";

/** Past this many, a takeover goes ahead without asking. */
const MAX_WAITING = 16;
/** Each has one round trip for its answer. */
const SEEKS = 2;

interface Bidder {
  caller: Caller;
  listener: string;
  seeks: number;
  untilMs: number;
  listen: () => Results["listen"];
}

/** Holds the takeover of an unknown name while the net is asked. The answer shows whether this station is an heir. */
export class Bidders {
  private waiting: Bidder[] = [];

  constructor(private readonly parts: ListenerParts) {}

  /** Returns whether the call waits. If so, `listen` is called later, and its result is the reply. */
  hold(caller: Caller, listener: string, listen: Bidder["listen"]): boolean {
    const { locations, reach } = this.parts;
    if (locations.of(listener) || !reach.canAnswer || this.waiting.length >= MAX_WAITING) return false;
    this.waiting.push({ caller, listener, listen, seeks: 0, untilMs: -Infinity });
    return true;
  }

  closed(connection: number): void {
    this.waiting = this.waiting.filter(({ caller }) => caller.connection !== connection);
  }

  advance(): void {
    const { context, flood, locations } = this.parts;
    for (const bidder of this.waiting.splice(0)) {
      const { caller, listener } = bidder;
      const isDue = context.timers.nowMs >= bidder.untilMs;
      if (locations.of(listener) || (isDue && bidder.seeks === SEEKS)) {
        context.outputs.reply(caller, refusalOr(bidder.listen));
        context.timers.wakeNow();
        continue;
      }
      if (isDue) {
        flood.announce({ kind: "seek", listener }, caller.application);
        bidder.seeks++;
        bidder.untilMs = context.timers.nowMs + flood.roundTripMs;
      }
      this.waiting.push(bidder);
      context.timers.wakeAt(bidder.untilMs);
    }
  }
}
