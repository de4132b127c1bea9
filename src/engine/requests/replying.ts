import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import { applicationTopic, type ApplicationTopic } from "../../../protocol/topic.js";
import type { Caller } from "../base/index.js";
import type { NewMessage } from "../outbox/index.js";
import type { RequestsNeeds } from "./needs.js";

/** Carries out `send` and `reply`, and decides whether a message is the reply to a request. */
export class Replying {
  constructor(private readonly needs: RequestsNeeds) {}

  send(params: Params["send"], application: string | undefined): string {
    const { replyTo, topic, to } = params;
    const message = application === undefined ? params : { application, ...params };
    if (replyTo === undefined) return this.accept(applicationTopic(topic), message);
    return this.accept(this.wayBack(replyTo, to, topic, application) ?? applicationTopic(topic), message);
  }

  /** The topic for an answer that goes only to the message's sender, on its topic. Undefined for any other answer. */
  wayBack(id: string, to: string[], topic: string, application: string | undefined): ApplicationTopic | undefined {
    const original = this.needs.inbox.ownership.toAnswer(id, application, topic);
    const own = original.topic ?? applicationTopic(topic);
    const [station, ...others] = this.needs.directory.resolve(to);
    return station === original.from && others.length === 0 && own.name === topic ? topicBack(own) : undefined;
  }

  /** Sends a reply and passes the message that it answers, or does neither. */
  reply({ id, note, key, precedence, ...rest }: Params["reply"], caller: Caller): string {
    const { context, directory, inbox, outbox } = this.needs;
    const { application } = caller;
    const original = inbox.ownership.toAnswer(id, application);
    if (!original.topic)
      throw new Refusal("unknown_message", 'That message was settled long ago. Answer it with "send" and "replyTo".');
    inbox.verdicts.checkPass(id);
    const topic = topicBack(original.topic);
    const highest = PRECEDENCES.indexOf(context.grants.highestPrecedence(application));
    const message: NewMessage = {
      ...rest,
      to: [directory.name(original.from)],
      replyTo: id,
      key: key ?? `reply:${id}`,
      precedence: precedence ?? PRECEDENCES[Math.max(original.precedence ?? PRECEDENCES.length - 1, highest)]!,
      application,
    };
    // A responder that starts again may work out another body. The reply that it gave first stands.
    const earlier = key === undefined ? outbox.messages.keyed(topic, message.key!, application) : undefined;
    const replyId = earlier ? outbox.messages.idOf(earlier) : this.accept(topic, message);
    inbox.methods.pass({ id, note }, caller);
    return replyId;
  }

  private accept(topic: ApplicationTopic, params: NewMessage): string {
    const { sending, messages } = this.needs.outbox;
    if (topic.role !== "reply") return messages.idOf(sending.send(topic, params));
    if (params.retain || params.holdOnExpiry)
      throw new Refusal("invalid_params", 'The reply to a request cannot have "retain" or "holdOnExpiry".');
    return messages.idOf(sending.send(topic, { ...params, ordered: false }));
  }
}

/** The topic of an answer to the sender. The reply to a request is for its requester, and not for the topic's consumer. */
const topicBack = ({ name, role, sender }: ApplicationTopic): ApplicationTopic =>
  applicationTopic(name, role === "request" ? { role: "reply", requester: sender } : {});
