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

/** A topic that applications name. `sender` is the one whose stream this is, and is absent for wilco.sock. */
export interface ApplicationTopic {
  kind: "application";
  name: string;
  sender?: string;
  encoded: string;
}

/** What a stream carries. `encoded` is its form on the wire and in the store, and is equal for equal topics. */
export type Topic = ApplicationTopic | EventTopic | { kind: "gateway"; encoded: string };

/** The messages that gateways send each other about listeners. */
export const GATEWAY_TOPIC: Topic = { kind: "gateway", encoded: SEPARATOR };

export function applicationTopic(name: string, sender?: string): ApplicationTopic {
  if (sender === undefined) return { kind: "application", name, encoded: name };
  return { kind: "application", name, sender, encoded: name + SEPARATOR + sender };
}

export function eventTopic(listener: string, source: string): EventTopic {
  return { kind: "event", listener, source, encoded: SEPARATOR + listener + SEPARATOR + source };
}

export function decodeTopic(encoded: string): Topic {
  if (encoded === SEPARATOR) return GATEWAY_TOPIC;
  if (!encoded.includes(SEPARATOR)) return applicationTopic(encoded);
  const [name, second, third] = encoded.split(SEPARATOR);
  if (!name && second && third) return eventTopic(second, third);
  return name && second && third === undefined ? applicationTopic(name, second) : applicationTopic(encoded);
}
