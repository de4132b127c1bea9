import { eventTopic, readEventTopic, RESERVED } from "../../../protocol/event-records.js";

/** What a consumer attaches to: a topic, or for events, all the topics of one listener. */
export function channelOf(topic: string): string {
  const event = readEventTopic(topic);
  return event ? eventTopic(event.listener, "") : topic;
}

/** The name that applications know a topic by. An event's is its listener. */
export const shownTopic = (topic: string): string => readEventTopic(topic)?.listener ?? topic;

/** Whether applications are shown a message when they ask for that topic, or for any. */
export function isOnTopic(topic: string, wanted: string | undefined): boolean {
  return topic !== RESERVED && (wanted === undefined || shownTopic(topic) === wanted);
}
