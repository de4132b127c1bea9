import { textOf, type Entry } from "../../../src/sim/index.js";
import { between, Losses } from "./losses.js";

/** Each hand-over of a unicast event to that listener, wherever it was. */
export function sightingsOf(history: Entry[], listener: string) {
  return history.flatMap((entry) => {
    if (entry.kind !== "notification" || entry.notification.method !== "event") return [];
    const event = entry.notification.params;
    return event.listener === listener ? [{ ...entry, event, text: textOf(event.body) }] : [];
  });
}

/**
 * A listener that has yet to learn of a takeover cannot know what its heir has seen, so the unmarked one need not be
 * the first. A store that lost its record of sending or handing over that very event cannot mark it.
 */
export function unmarkedRepeats(history: Entry[], listener: string): string[] {
  const losses = new Losses(history);
  const unmarked = sightingsOf(history, listener).filter(({ event }) => !event.redelivered);
  return unmarked.flatMap(({ event, text, box, atMs }, at) => {
    const before = unmarked.slice(0, at).findLast((earlier) => earlier.event.id === event.id);
    if (!before) return [];
    const emit = history.find(
      (entry) => entry.kind === "call" && entry.call.method === "emit" && textOf(entry.call.params.body) === text,
    )!;
    const forgot =
      losses.forgot(before.station, between(before.atMs), atMs) ||
      losses.revived(event.station, emit.atMs, between(emit.atMs, before.atMs), atMs);
    return forgot ? [] : [`${text} came unmarked at ${before.box}, and again at ${box}`];
  });
}
