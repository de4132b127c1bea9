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
    this.answerOrKeep(search);
    if (this.searches.includes(search)) this.flood.announce({ kind: "seek", listener });
  }

  advance(): void {
    for (const search of this.searches.splice(0)) this.answerOrKeep(search);
  }

  private answerOrKeep(search: Search): void {
    const { caller, listener, untilMs } = search;
    const { outputs, timers } = this.context;
    const location = this.locations.of(listener);
    const isFound = location ? location.phase !== "vacant" : this.subscriptions.byName.has(listener);
    if (isFound) {
      const moving = location?.phase === "moving" || this.residents.get(listener)?.stage === "leaving";
      outputs.reply(caller, { station: this.directory.name(location?.station ?? this.directory.self), moving });
    } else if (timers.nowMs < untilMs) {
      timers.wakeAt(untilMs);
      this.searches.push(search);
    } else outputs.reply(caller, new Refusal("unknown_listener", `No station in reach has a listener "${listener}".`));
  }
}
