import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Caller } from "../base/index.js";
import type { ListenerParts } from "./parts.js";

const MAX_LOCATES = LIMITS.openQuestions;

interface Search {
  caller: Caller;
  listener: string;
  untilMs: number;
}

/** Answers `locate`, and asks the net if it must. */
export class Locator {
  private readonly searches: Search[] = [];

  constructor(private readonly parts: ListenerParts) {}

  locate(caller: Caller, listener: string): void {
    if (this.searches.length >= MAX_LOCATES)
      throw new Refusal("busy", `${MAX_LOCATES} listeners are being looked for. Wait for one to be found.`);
    const search = { caller, listener, untilMs: this.parts.context.timers.nowMs + 2 * this.parts.flood.roundTripMs };
    this.answerOrKeep(search);
    if (this.searches.includes(search)) this.parts.flood.announce({ kind: "seek", listener }, caller.application);
  }

  advance(): void {
    for (const search of this.searches.splice(0)) this.answerOrKeep(search);
  }

  private answerOrKeep(search: Search): void {
    const { caller, listener, untilMs } = search;
    const { context, directory, locations, residents, subscriptions } = this.parts;
    const { outputs, timers } = context;
    const location = locations.of(listener);
    const isFound = location ? location.phase !== "vacant" : subscriptions.byName.has(listener);
    if (isFound) {
      const moving = location?.phase === "moving" || residents.get(listener)?.stage === "leaving";
      outputs.reply(caller, { station: directory.name(location?.station ?? directory.self), moving });
    } else if (timers.nowMs < untilMs) {
      timers.wakeAt(untilMs);
      this.searches.push(search);
    } else outputs.reply(caller, new Refusal("unknown_listener", `No station in reach has a listener "${listener}".`));
  }
}
