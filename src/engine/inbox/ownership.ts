import { Refusal } from "../../../protocol/api/errors.js";
import type { Topic } from "../../../protocol/topic.js";
import { sum, type Grants } from "../base/index.js";
import { parseId } from "../streams/index.js";
import type { InStreams } from "./in-streams.js";
import type { KnownIds } from "./known-ids.js";

export const unknownMessage = (): Refusal =>
  new Refusal("unknown_message", "No message with that id has come here, or it was settled long ago.");

/** Whose a received message is: the application's that may consume its topic, or be its listener. */
export class Ownership {
  constructor(
    private readonly grants: Grants,
    private readonly streams: InStreams,
    private readonly ids: KnownIds,
  ) {}

  isFor(application: string | undefined, topic: Topic): boolean {
    if (topic.kind === "gateway") return false;
    const { grants } = this;
    return topic.kind === "event"
      ? grants.mayBe(application, topic.listener)
      : grants.mayConsume(application, topic.name);
  }

  /** Returns the id, or refuses it as it would an unknown one. A message whose stream is forgotten is no application's. */
  require(id: string, application: string | undefined): string {
    if (application === undefined) return id;
    const topic = this.topicOf(id);
    if (topic && this.isFor(application, topic)) return id;
    throw unknownMessage();
  }

  /** Whether the message is known to be none of this application's. */
  isOthers(id: string, application: string): boolean {
    const topic = this.topicOf(id);
    return topic !== undefined && !this.isFor(application, topic);
  }

  /** How many of an application's messages are in the inbox. */
  count(application: string): number {
    return sum(
      [...this.streams.all].map(({ record }) => (this.isFor(application, record.topic) ? record.arrivals : 0)),
    );
  }

  private topicOf(id: string): Topic | undefined {
    const parsed = parseId(id);
    const key = parsed && this.ids.get(parsed)?.stream;
    return key ? this.streams.load(key)?.record.topic : undefined;
  }
}
