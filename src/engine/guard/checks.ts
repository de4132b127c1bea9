import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Precedence } from "../../../protocol/api/types.js";
import { size } from "../../../protocol/api/units.js";
import { forbidden, type Caller, type Connections, type Grants } from "../base/index.js";
import type { Inbox } from "../inbox/index.js";
import type { Listeners } from "../listeners/index.js";
import type { Multicast } from "../multicast/index.js";
import type { Outbox } from "../outbox/index.js";
import type { Picture } from "../picture/index.js";
import type { Requests } from "../requests/index.js";
import type { Registered } from "./registered.js";
import type { Unanswered, Waits } from "./unanswered.js";

export interface GuardNeeds {
  grants: Grants;
  connections: Connections;
  multicast: Multicast;
  picture: Picture;
  outbox: Outbox;
  inbox: Inbox;
  requests: Requests;
  listeners: Listeners;
}

export type CheckParts = GuardNeeds & { unanswered: Unanswered; registered: Registered };

/** The questions that rules ask about one application's call. Each throws a refusal if the answer is no. */
export class Checks {
  constructor(
    private readonly parts: CheckParts,
    private readonly caller: Caller,
    private readonly name: string,
  ) {}

  sends(topic: string): void {
    if (!this.parts.grants.maySend(this.name, topic)) this.forbid(`send on "${topic}"`, "topics.send");
  }

  /** The grant may have changed since the message was sent. */
  sendsAgain(id: string): void {
    const { topic, source, precedence, replyTo, recipients } = this.parts.outbox.methods.status({ id }, this.caller);
    this.uses(precedence);
    if (replyTo !== undefined)
      return this.answers(
        replyTo,
        recipients.map(({ name }) => name),
        topic,
      );
    if (source === undefined) return this.sends(topic);
    this.is(source);
    this.reaches(topic);
  }

  /** A topic's consumer needs no other grant to answer a message's sender on that topic. */
  answers(id: string, to: string[], topic: string): void {
    if (!this.parts.requests.goesBack(id, to, topic, this.name)) this.sends(topic);
  }

  consumes(topic: string): void {
    const { grants, inbox } = this.parts;
    if (!grants.mayConsume(this.name, topic)) this.forbid(`consume "${topic}"`, "topics.consume");
    const consumers = inbox.handover.topics.map(({ connection }) => connection);
    this.limit(this.countOwn(consumers), LIMITS.listeners, "topics consumed");
  }

  /** In the journal, an event's topic is its listener. Of what is allowed here, the journal shows only its part. */
  reads(topic: string): void {
    const { name } = this;
    const { grants } = this.parts;
    const isItsTopic = grants.mayRead(name, topic) || grants.maySend(name, topic) || grants.mayConsume(name, topic);
    const mayBeListener = grants.mayBeSome(name, "") && grants.mayReach(name, topic) && !grants.consumerOf(topic);
    if (!isItsTopic && !mayBeListener) this.forbid(`read "${topic}"`, "topics.read");
  }

  uses(precedence: Precedence): void {
    this.parts.grants.requireUse(this.name, precedence);
  }

  is(name: string): void {
    if (!this.parts.grants.mayBe(this.name, name)) this.forbid(`be the source or listener "${name}"`, "events.be");
  }

  /** `*` is always allowed, and matches only the sources that the application may see. */
  sees(sources: readonly string[]): void {
    const hidden = sources.find((source) => source !== "*" && !this.parts.grants.maySee(this.name, source));
    if (hidden !== undefined) this.forbid(`read the events of "${hidden}"`, "events.read");
  }

  reaches(listener: string): void {
    if (!this.parts.grants.mayReach(this.name, listener)) this.forbid(`send to "${listener}"`, "events.send");
  }

  finds(listener: string): void {
    const { grants } = this.parts;
    if (!grants.mayReach(this.name, listener) && !grants.maySee(this.name, listener))
      this.forbid(`look for "${listener}"`, "events.read");
  }

  hosts(prefix: string): void {
    if (!this.parts.grants.mayBeSome(this.name, prefix))
      this.forbid(`be any listener that starts with "${prefix}"`, "events.be");
  }

  roomToListen(params: Params["listen"]): void {
    const { listener, unicastFrom } = params;
    const { multicast, registered } = this.parts;
    const { byName } = multicast.subscriptions;
    const connections = [...byName.values()].map(({ connection }) => connection);
    if (!byName.has(listener)) this.limit(this.countOwn(connections), LIMITS.listeners, "listeners connected");
    if (unicastFrom) registered.admitListen(this.name, params, unicastFrom);
  }

  roomToMove(params: Params["migrate"]): void {
    this.parts.registered.admitMove(this.name, params);
  }

  roomToWait(method: Waits): void {
    const { unanswered } = this.parts;
    this.limit(unanswered.count(this.name, method), LIMITS.openQuestions, `calls of ${method} under way`);
    unanswered.add(this.caller, method);
  }

  /** `bytes` is undefined for a retraction. */
  roomForValue(source: string, replaces: string, bytes: number | undefined): void {
    const { grants, picture } = this.parts;
    const part = {
      count: grants.partOf(LIMITS.stationValues),
      bytes: grants.partOf(LIMITS.stationValueBytes),
      has: (other: string): boolean => grants.mayBe(this.name, other),
    };
    if (picture.own.fitsIn(part, source, replaces, bytes)) return;
    const limits = `${part.count} current values, with ${size(part.bytes)} of bodies`;
    throw new Refusal("picture_full", `"${this.name}" can have ${limits}. Retract some, or give them a shorter ttlMs.`);
  }

  private countOwn(connections: number[]): number {
    return connections.filter((each) => this.parts.connections.applicationOf(each) === this.name).length;
  }

  private limit(count: number, stationLimit: number, what: string): void {
    const part = this.parts.grants.partOf(stationLimit);
    if (count >= part) throw new Refusal("busy", `"${this.name}" can have ${part} ${what}.`);
  }

  private forbid(what: string, setting: string): never {
    throw forbidden(this.name, what, setting);
  }
}
