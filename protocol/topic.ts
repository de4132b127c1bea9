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
  /** Requests have streams of their own, and so have the replies to them, which no consumer of the topic gets. */
  role?: "request" | "reply";
  /** With `reply`: the application that sent the requests. Absent for wilco.sock. */
  requester?: string;
  encoded: string;
}

type TopicParts = Pick<ApplicationTopic, "sender" | "role" | "requester">;

const ROLE_MARKS = { request: "?", reply: "!" };

/** What a stream carries. `encoded` is its form on the wire and in the store, and is equal for equal topics. */
export type Topic = ApplicationTopic | EventTopic | { kind: "gateway"; encoded: string };

/** The messages that gateways send each other about listeners. */
export const GATEWAY_TOPIC: Topic = { kind: "gateway", encoded: SEPARATOR };

export function applicationTopic(name: string, { sender, role, requester }: TopicParts = {}): ApplicationTopic {
  if (sender === undefined && role === undefined) return { kind: "application", name, encoded: name };
  const mark = role === undefined ? [] : [ROLE_MARKS[role] + (requester ?? "")];
  const encoded = [name, sender ?? "", ...mark].join(SEPARATOR);
  return { kind: "application", name, sender, role, requester, encoded };
}

/** Undefined unless the topic is an application's, for requests or for their replies. */
export const roleOf = (topic: Topic): ApplicationTopic["role"] =>
  topic.kind === "application" ? topic.role : undefined;

export function eventTopic(listener: string, source: string): EventTopic {
  return { kind: "event", listener, source, encoded: SEPARATOR + listener + SEPARATOR + source };
}

export function decodeTopic(encoded: string): Topic {
  if (encoded === SEPARATOR) return GATEWAY_TOPIC;
  if (!encoded.includes(SEPARATOR)) return applicationTopic(encoded);
  const [name, second, third] = encoded.split(SEPARATOR);
  if (!name && second && third) return eventTopic(second, third);
  const role = third === ROLE_MARKS.request ? "request" : third?.startsWith(ROLE_MARKS.reply) ? "reply" : undefined;
  const topic = applicationTopic(name!, {
    sender: second || undefined,
    role,
    requester: (role && third?.slice(1)) || undefined,
  });
  return name && topic.encoded === encoded ? topic : applicationTopic(encoded);
}
