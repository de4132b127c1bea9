import type { Topic } from "../../../protocol/topic.js";

/** Messages that may share a stream. One lane's messages from one run to one recipient are a stream. */
export interface Lane {
  topic: Topic;
  precedence: number;
  ordered: boolean;
}

/** The name that applications see: a listener's for an event, and none for the gateways' own topic. */
export function shownTopic(topic: Topic): string {
  return topic.kind === "application" ? topic.name : topic.kind === "event" ? topic.listener : "";
}

/** Whether a message on `topic` is shown to an application that asks for `wanted`, for names that contain `part`, or for all. */
export function isOnTopic(topic: Topic, wanted: string | undefined, part?: string): boolean {
  if (part !== undefined && !shownTopic(topic).toLowerCase().includes(part.toLowerCase())) return false;
  return topic.kind !== "gateway" && (wanted === undefined || shownTopic(topic) === wanted);
}
