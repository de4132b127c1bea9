import { Refusal } from "../../../protocol/api/errors.js";
import { applicationTopic, type ApplicationTopic, type Topic } from "../../../protocol/topic.js";
import { sum, type Grants } from "../base/index.js";
import { parseId } from "../streams/index.js";
import type { InStreams } from "./in-streams.js";
import type { Arrival, KnownIds } from "./known-ids.js";

export const unknownMessage = (): Refusal =>
  new Refusal("unknown_message", "No message with that id has come here, or it was settled long ago.");

/** Whose a received message is: the application's that may consume its topic, or be its listener. A reply is its requester's. */
export class Ownership {
  constructor(
    private readonly grants: Grants,
    private readonly streams: InStreams,
    private readonly ids: KnownIds,
  ) {}

  isFor(application: string | undefined, topic: Topic): boolean {
    if (topic.kind === "gateway") return false;
    if (topic.kind === "application" && topic.role === "reply")
      return application === undefined || application === topic.requester;
    const { grants } = this;
    return topic.kind === "event"
      ? grants.mayBe(application, topic.listener)
      : grants.mayConsume(application, topic.name);
  }

  /** Returns the id, or refuses it as it would an unknown one. A message whose topic is forgotten is no application's. */
  require(id: string, application: string | undefined): string {
    if (application === undefined) return id;
    const topic = this.arrival(id)?.topic;
    if (topic && this.isFor(application, topic)) return id;
    throw unknownMessage();
  }

  /**
   * Returns what is known of a message that the application may answer, or refuses it as it would an unknown one. Once
   * its topic is forgotten, an application can answer it only on a topic that it consumes.
   */
  toAnswer(id: string, application: string | undefined, answerTopic = ""): Arrival & { topic?: ApplicationTopic } {
    const arrival = this.arrival(id);
    const topic = arrival?.topic ?? applicationTopic(answerTopic);
    if (!arrival || topic.kind !== "application" || !this.isFor(application, topic))
      throw new Refusal("unknown_message", "No message with that id has come here, so there is nothing to answer.");
    return { ...arrival, topic: arrival.topic && topic };
  }

  /** How many of an application's messages are in the inbox. */
  count(application: string): number {
    return sum(
      [...this.streams.all].map(({ record }) => (this.isFor(application, record.topic) ? record.arrivals : 0)),
    );
  }

  private arrival(id: string): Arrival | undefined {
    const parsed = parseId(id);
    return parsed && this.ids.arrival(parsed);
  }
}
