import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Params, Results } from "../../../protocol/api/methods.js";
import type { Notifications } from "../../../protocol/api/types.js";
import { applicationTopic, roleOf } from "../../../protocol/topic.js";
import type { Caller } from "../base/index.js";
import type { StoredReply } from "../inbox/index.js";
import { senderOf, type RecipientState, type SentMessage } from "../outbox/index.js";
import { fixedStation, nameOf, shownTopic } from "../streams/index.js";
import type { RequestsNeeds } from "./needs.js";

/** Deadlines are looked through no more often than this, so that many requests do not make each expiry slow. */
const DEADLINE_GRAIN_MS = 50;

type Ending = Pick<Notifications["unanswered"], "cause" | "reason">;

/** A connection that waits for the replies to one request. */
interface Wait {
  connection: number;
  application: string | undefined;
  /** As it was last read. A request that has passed can be evicted from the outbox before its reply comes. */
  request: SentMessage;
  /** The stations of which the connection has yet to learn the end. */
  stations: Set<number | undefined>;
  /** The stations whose reply the connection has been given. */
  handed: Set<number | undefined>;
}

/** Gives each reply to the connection that waits for it, and drops the replies that nobody can still ask for. */
export class Waits {
  private readonly waits = new Map<string, Wait>();
  private readonly counts = new Map<string | undefined, number>();
  /** The requests to look at in this step. */
  private readonly due = new Set<string>();
  /** For each request that has a wait or a stored reply: its next deadline, in powered time. */
  private readonly deadlines = new Map<string, number>();
  private nextDeadlineMs = Infinity;

  constructor(private readonly needs: RequestsNeeds) {}

  /** Sends a request, or finds it by its key, and has the caller wait for its replies. */
  request(params: Params["request"], { connection, application }: Caller): Results["request"] {
    const { sending, messages } = this.needs.outbox;
    const topic = applicationTopic(params.topic, { role: "request" });
    const repeated = params.key === undefined ? undefined : messages.keyed(topic, params.key, application);
    const isWaitedFor = repeated !== undefined && this.waits.has(messages.idOf(repeated));
    if (!isWaitedFor && (this.counts.get(application) ?? 0) >= LIMITS.waitingRequests)
      throw new Refusal("busy", `${LIMITS.waitingRequests} requests are waiting for replies. Let some end first.`);
    const request = sending.send(topic, { holdOnExpiry: false, retain: false, application, ...params });
    const id = messages.idOf(request);
    const earlier = this.waits.get(id);
    if (earlier && earlier.connection !== connection) {
      const reason = "the same request was made on another connection, which now waits for the reply";
      for (const recipient of request.recipients) this.tell(id, earlier, recipient, { cause: "superseded", reason });
    }
    if (earlier) this.end(id, earlier);
    const stations = new Set(request.recipients.map(({ to }) => fixedStation(to)));
    this.waits.set(id, { connection, application, request, stations, handed: new Set() });
    this.count(application, 1);
    this.due.add(id);
    return { id, recipients: request.recipients.map(({ to }) => nameOf(to, this.needs.directory)) };
  }

  abandon(id: string, application: string | undefined): Results["abandon"] {
    const wait = this.waits.get(id);
    const isOwnWait = wait !== undefined && (application === undefined || application === wait.application);
    const request = isOwnWait ? this.requestOf(id)! : this.needs.outbox.messages.named(id, application);
    if (roleOf(request.topic) !== "request") throw new Refusal("unknown_message", "That message is not a request.");
    for (const recipient of request.recipients) recipient.reply ??= "abandoned";
    this.save(id, request);
    for (const reply of this.needs.inbox.replies.to(id)) this.needs.inbox.replies.takeBack(reply);
    this.due.add(id);
    return {};
  }

  closed(connection: number): void {
    for (const [id, wait] of this.waits) if (wait.connection === connection) this.end(id, wait);
  }

  advance(): void {
    const { context, outbox, inbox } = this.needs;
    const { timers } = context;
    const { arrived, answered } = inbox.replies.takeChanges();
    for (const reply of answered) this.noteAnswered(reply);
    for (const id of [...arrived, ...outbox.messages.takeChangedRequests()]) this.due.add(id);
    if (timers.poweredMs >= this.nextDeadlineMs) this.queueOverdue();
    for (const id of this.due) {
      const isStalled = this.review(id);
      if (!isStalled) this.due.delete(id);
    }
    if (this.deadlines.size === 0) this.nextDeadlineMs = Infinity;
    else timers.wakeAtPowered(this.nextDeadlineMs);
  }

  private queueOverdue(): void {
    const { poweredMs } = this.needs.context.timers;
    let nextMs = Infinity;
    for (const [id, atMs] of this.deadlines) {
      if (atMs <= poweredMs) this.due.add(id);
      else nextMs = Math.min(nextMs, atMs);
    }
    this.nextDeadlineMs = Math.max(nextMs, poweredMs + DEADLINE_GRAIN_MS);
  }

  /** Hands over or drops a request's replies, and ends what is over. Returns whether a reply could not go yet. */
  private review(id: string): boolean {
    const { context, connections, inbox } = this.needs;
    const [wait, request] = [this.waits.get(id), this.requestOf(id)];
    if (request) this.noteCancels(id, request);
    const replies = inbox.replies.to(id);
    const inHand = new Set<number | undefined>(replies.filter(inbox.replies.isHanded).map(({ from }) => from));
    let isStalled = false;
    for (const reply of replies.filter((each) => !inbox.replies.isHanded(each))) {
      const recipient = request && askedOf(request, reply);
      if (!recipient || this.endingOf(recipient)) inbox.replies.drop(reply);
      else if (wait && !inHand.has(reply.from)) {
        if (connections.hasRoom(wait.connection)) inbox.replies.handOver(reply, wait.connection);
        if (inbox.replies.isHanded(reply)) for (const stations of [inHand, wait.handed]) stations.add(reply.from);
        else isStalled = true;
      }
    }
    let deadlineMs = Infinity;
    for (const recipient of request?.recipients ?? []) {
      const ending = this.endingOf(recipient);
      if (!ending) deadlineMs = Math.min(deadlineMs, recipient.deadlineMs!);
      else if (wait && !inHand.has(fixedStation(recipient.to))) this.tell(id, wait, recipient, ending);
    }
    if (wait?.stations.size === 0) this.end(id, wait);
    const isOpen = this.waits.has(id) || inbox.replies.to(id).length > 0;
    if (isOpen && deadlineMs > context.timers.poweredMs && deadlineMs < Infinity) {
      this.deadlines.set(id, deadlineMs);
      this.nextDeadlineMs = Math.min(this.nextDeadlineMs, deadlineMs);
    } else this.deadlines.delete(id);
    return isStalled;
  }

  /** Why no reply from this recipient is taken any more, or undefined while one is. */
  private endingOf({ status, cause, text, reply, deadlineMs = 0 }: RecipientState): Ending | undefined {
    if (reply === "taken") return { cause: "already_settled", reason: "its reply has been given out already" };
    if (status === "fail") return { cause: cause!, reason: text };
    if (reply === "abandoned") return { cause: "cancelled", reason: "the request was abandoned" };
    if (deadlineMs > this.needs.context.timers.poweredMs) return undefined;
    return { cause: "expired", reason: status === "pass" ? "it passed the request, and no reply has come" : undefined };
  }

  /** A late pass replaces a cancel, and must not make the reply wanted again. */
  private noteCancels(id: string, request: SentMessage): void {
    const cancelled = request.recipients.filter(({ cause, reply }) => cause === "cancelled" && !reply);
    for (const recipient of cancelled) recipient.reply = "abandoned";
    if (cancelled.length > 0) this.save(id, request);
  }

  private noteAnswered(reply: StoredReply): void {
    const request = this.requestOf(reply.request);
    const recipient = request && askedOf(request, reply);
    if (!recipient) return;
    recipient.reply = "taken";
    this.save(reply.request, request);
    const wait = this.waits.get(reply.request);
    if (wait?.handed.has(reply.from)) wait.stations.delete(reply.from);
    this.due.add(reply.request);
  }

  private tell(id: string, { connection, stations }: Wait, { to }: RecipientState, ending: Ending): void {
    const isNews = stations.delete(fixedStation(to));
    if (!isNews) return;
    const params = { id, station: nameOf(to, this.needs.directory), ...ending };
    this.needs.connections.notify(connection, { method: "unanswered", params });
  }

  /** The request's replies stay until its deadline, for a requester that asks again with the same key. */
  private end(id: string, { application }: Wait): void {
    const { replies } = this.needs.inbox;
    this.waits.delete(id);
    this.count(application, -1);
    for (const reply of replies.to(id)) replies.takeBack(reply);
    this.due.add(id);
  }

  private count(application: string | undefined, change: number): void {
    const count = (this.counts.get(application) ?? 0) + change;
    if (count === 0) this.counts.delete(application);
    else this.counts.set(application, count);
  }

  private requestOf(id: string): SentMessage | undefined {
    const [stored, wait] = [this.needs.outbox.messages.find(id), this.waits.get(id)];
    if (stored && roleOf(stored.topic) !== "request") return undefined;
    if (stored && wait) wait.request = stored;
    return stored ?? wait?.request;
  }

  private save(id: string, request: SentMessage): void {
    const { messages } = this.needs.outbox;
    if (messages.find(id)) messages.save(request, false);
  }
}

/** The recipient that gave this reply. Undefined unless the request went to that station, on that topic, from that application. */
function askedOf(request: SentMessage, { from, topic: back }: StoredReply): RecipientState | undefined {
  const { topic, application, recipients } = request;
  const isOnTopic = shownTopic(topic) === back.name;
  const isForSender = back.requester === application || back.requester === senderOf(request);
  return isOnTopic && isForSender ? recipients.find(({ to }) => fixedStation(to) === from) : undefined;
}
