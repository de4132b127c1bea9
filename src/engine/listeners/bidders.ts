import { refusalOr } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/methods.js";
import type { Caller } from "../base/index.js";
import type { Doubts } from "./doubts.js";
import type { ListenerParts } from "./parts.js";

/** Past this many of one application's, a call is answered without asking. */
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

/**
 * Holds a `listen` while the net is asked about its name. A takeover of an unknown name learns whether this station is an
 * heir. A call that would be refused by a claim from before this run learns whether the name was freed meanwhile.
 */
export class Bidders {
  private waiting: Bidder[] = [];

  constructor(
    private readonly parts: ListenerParts,
    private readonly doubts: Doubts,
  ) {}

  /** Returns whether the call waits. If so, `listen` is called later, and its result is the reply. */
  hold(caller: Caller, listener: string, listen: Bidder["listen"]): boolean {
    const { locations, reach } = this.parts;
    const own = this.waiting.filter((each) => each.caller.application === caller.application);
    if (locations.isFresh(listener) || !reach.canAnswer || own.length >= MAX_WAITING) return false;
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
      if (locations.isFresh(listener) || (isDue && bidder.seeks === SEEKS)) {
        context.outputs.reply(caller, refusalOr(bidder.listen));
        context.timers.wakeNow();
        continue;
      }
      if (isDue) {
        if (locations.of(listener)) this.doubts.check(listener);
        else flood.announce({ kind: "seek", listener }, caller.application);
        bidder.seeks++;
        bidder.untilMs = context.timers.nowMs + flood.roundTripMs;
      }
      this.waiting.push(bidder);
      context.timers.wakeAt(bidder.untilMs);
    }
  }
}
