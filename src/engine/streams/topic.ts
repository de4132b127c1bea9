import type { Topic } from "../../../protocol/topic.js";

/** The name that applications know a topic by. An event's is its listener, and the gateways' own topic has none. */
export function shownTopic(topic: Topic): string {
  return topic.kind === "application" ? topic.name : topic.kind === "event" ? topic.listener : "";
}

/** Whether applications are shown a message when they ask for that topic, or for any. */
export function isOnTopic(topic: Topic, wanted: string | undefined): boolean {
  return topic.kind !== "gateway" && (wanted === undefined || shownTopic(topic) === wanted);
}
