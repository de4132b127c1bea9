import { Refusal } from "../../../protocol/api/errors.js";
import type { Caller, Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Flood, Subscriptions } from "../multicast/index.js";
import type { Locations } from "./locations.js";
import type { Residents } from "./residents.js";

const MAX_LOCATES = 256;

interface Search {
  caller: Caller;
  listener: string;
  untilMs: number;
}

/** Answers `locate`, and asks the net if it must. */
export class Locator {
  private readonly searches: Search[] = [];

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly flood: Flood,
    private readonly locations: Locations,
    private readonly residents: Residents,
    private readonly subscriptions: Subscriptions,
  ) {}

  locate(caller: Caller, listener: string): void {
    if (this.searches.length >= MAX_LOCATES)
      throw new Refusal("busy", `${MAX_LOCATES} listeners are being looked for. Wait for one to be found.`);
    const search = { caller, listener, untilMs: this.context.timers.nowMs + 2 * this.flood.roundTripMs };
    if (this.tryToAnswer(search)) return;
    this.flood.announce({ kind: "seek", listener });
    this.searches.push(search);
  }

  advance(): void {
    for (const search of this.searches.splice(0)) if (!this.tryToAnswer(search)) this.searches.push(search);
  }

  private tryToAnswer({ caller, listener, untilMs }: Search): boolean {
    const location = this.locations.of(listener);
    const local = !location && this.subscriptions.byName.has(listener);
    if (local || (location && location.phase !== "vacant")) {
      const moving = location?.phase === "moving" || this.residents.get(listener)?.stage === "leaving";
      this.context.outputs.reply(caller, { station: this.directory.name(location?.station ?? this.directory.self), moving });
      return true;
    }
    if (this.context.timers.nowMs < untilMs) {
this.context.timers.wakeAt(untilMs);
return false;
}
this.context.outputs.reply(caller, new Refusal("unknown_listener", `No station in reach has a listener "${listener}".`));
    return true;
  }
}
