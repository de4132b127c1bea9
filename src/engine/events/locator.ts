import { Refusal } from "../../../protocol/api/errors.js";
import type { Context } from "../context.js";
import type { Flood } from "../custody/flood.js";
import type { Caller } from "../io.js";
import type { Directory } from "../net/directory.js";
import type { Locations } from "./locations.js";
import type { Residents } from "./residents.js";
import type { Subscriptions } from "./subscriptions.js";

const MOST_LOCATES = 256;

interface Search {
  caller: Caller;
  listener: string;
  untilMs: number;
}

/** Answers `locate`, and asks the net if it must. */
export class Locator {
  private searches: Search[] = [];

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly flood: Flood,
    private readonly locations: Locations,
    private readonly residents: Residents,
    private readonly subscriptions: Subscriptions,
  ) {}

  locate(caller: Caller, listener: string): undefined {
    if (this.searches.length >= MOST_LOCATES)
      throw new Refusal("busy", `${MOST_LOCATES} listeners are being looked for. Wait for one to be found.`);
    const search = { caller, listener, untilMs: this.context.nowMs + 2 * this.flood.roundTripMs };
    if (this.answer(search)) return;
    this.flood.announce({ kind: "seek", listener });
    this.searches.push(search);
  }

  advance(): void {
    this.searches = this.searches.filter((search) => !this.answer(search));
  }

  private answer({ caller, listener, untilMs }: Search): boolean {
    const location = this.locations.of(listener);
    const local = !location && this.subscriptions.byName.has(listener);
    if (local || (location && location.phase !== "vacant")) {
      const moving = location?.phase === "moving" || this.residents.get(listener)?.stage === "leaving";
      this.context.output({
        kind: "reply",
        caller,
        result: { station: this.directory.name(location?.station ?? this.directory.self), moving },
      });
      return true;
    }
    if (!this.context.reached(untilMs)) return false;
    this.context.output({
      kind: "refusal",
      caller,
      refusal: new Refusal("unknown_listener", `No station in reach has a listener "${listener}".`),
    });
    return true;
  }
}
