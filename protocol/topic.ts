// wire.md, "Events": the wire and the store write every kind of topic as one text.
import { LIMITS } from "./api/limits.js";

/** No application's topic contains this character. */
const SEPARATOR = "\0";
export const MAX_TOPIC_BYTES = 2 * LIMITS.nameBytes + 2;

/** The unicast events from one source to one listener. */
export interface EventTopic {
  kind: "event";
  listener: string;
  source: string;
  encoded: string;
}

/** What a stream carries. `encoded` is its form on the wire and in the store, and is equal for equal topics. */
export type Topic =
  { kind: "application"; name: string; encoded: string } | EventTopic | { kind: "gateway"; encoded: string };

/** The messages that gateways send each other about listeners. */
export const GATEWAY_TOPIC: Topic = { kind: "gateway", encoded: SEPARATOR };

export const applicationTopic = (name: string): Topic => ({ kind: "application", name, encoded: name });

export function eventTopic(listener: string, source: string): EventTopic {
  return { kind: "event", listener, source, encoded: SEPARATOR + listener + SEPARATOR + source };
}

export function decodeTopic(encoded: string): Topic {
  if (encoded === SEPARATOR) return GATEWAY_TOPIC;
  const [, listener, source] = encoded.startsWith(SEPARATOR) ? encoded.split(SEPARATOR) : [];
  return listener && source ? eventTopic(listener, source) : applicationTopic(encoded);
}
