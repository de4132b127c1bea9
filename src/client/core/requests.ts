import { LIMITS } from "../../../protocol/api/limits.js";
import type { Results } from "../../../protocol/api/methods.js";
import type { Notifications } from "../../../protocol/api/types.js";
import { Channel, closedError, type Endpoint } from "./channel.js";
import { WilcoError } from "./errors.js";
import { formatParams } from "./json.js";
import { ReceivedMessage, type Answer } from "./received.js";
import type { RequestParams, StationAnswer } from "./types.js";
import type { Notice, WireMessage } from "./wire.js";

/** The gateway ends a request and says why. The client's own timer is later, and is for a gateway that was down. */
const TIMER_SLACK_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** One call of `request` or `requestAll`. */
interface Asking {
  params: string;
  wantsAll: boolean;
  /** Known once the gateway has accepted the request. */
  accepted?: Results["request"];
  answers: Map<string, StationAnswer>;
  /** The passes of its replies. */
  passes: Promise<unknown>[];
  finish(error?: Error): void;
}

/** Any number of requests wait for their replies on one connection, and are made again by their keys if that is lost. */
export class Requests {
  private readonly open = new Set<Asking>();
  private readonly byId = new Map<string, Set<Asking>>();
  private readonly channel: Channel;

  constructor(endpoint: Endpoint) {
    this.channel = new Channel(endpoint, {
      subscribes: true,
      opened: () => this.open.forEach((asking) => this.submit(asking)),
      notice: (notice, line) => this.hear(notice, line),
      failed: (error) => this.failAll(error),
    });
  }

  /** Resolves with the answers so far, once one is a reply or, with `wantsAll`, once every station has answered. */
  ask({ signal, ...params }: RequestParams, wantsAll: boolean): Promise<StationAnswer[]> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => this.giveUp(asking, signal?.reason as Error);
      const finish = (error?: Error): void => {
        signal?.removeEventListener("abort", abort);
        this.remove(asking);
        const done = (): void => {
          clearTimeout(timer);
          if (error === undefined) resolve([...asking.answers.values()]);
          else reject(error);
        };
        // A program may exit as soon as it has its reply, so the pass goes to disk first.
        whenLate = done;
        void Promise.all(error === undefined ? asking.passes : []).then(done);
      };
      const asking: Asking = { params: formatParams(params), wantsAll, answers: new Map(), passes: [], finish };
      let whenLate = (): void => this.timeOut(asking);
      const waitMs = (params.ttlMs ?? LIMITS.requestMs) + TIMER_SLACK_MS;
      const timer = waitMs <= MAX_TIMER_MS ? setTimeout(() => whenLate(), waitMs) : undefined;
      signal?.addEventListener("abort", abort);
      this.open.add(asking);
      if (this.channel.socket) this.submit(asking);
      else this.channel.open();
    });
  }

  /** The requests stay in force, so a program that asks again with the same key still gets its reply. */
  async close(): Promise<void> {
    this.failAll(closedError());
    for (const call of await this.channel.close()) call.callbacks.reject(closedError());
  }

  private submit(asking: Asking): void {
    const resolve = (accepted: Results["request"]): void => {
      if (!this.open.has(asking)) return this.withdraw(accepted.id);
      this.remove(asking);
      asking.accepted = accepted;
      this.open.add(asking);
      this.byId.set(accepted.id, (this.byId.get(accepted.id) ?? new Set<Asking>()).add(asking));
    };
    const callbacks = { resolve, reject: (error: WilcoError) => asking.finish(error) };
    this.channel.submit({ callbacks, method: "request", params: asking.params, durable: false });
  }

  private hear({ method, params }: Notice, line: Buffer): void {
    if (method === "message") this.takeReply(params, line);
    if (method !== "unanswered") return;
    const answer = { station: params.station, error: errorOf(params) };
    for (const asking of [...(this.byId.get(params.id) ?? [])]) this.note(asking, answer);
  }

  /** A reply that nobody here wants gets no pass. Its request has been abandoned, so the gateway drops it. */
  private takeReply(params: WireMessage, line: Buffer): void {
    const waiting = [...(this.byId.get(params.replyTo!) ?? [])].filter(({ answers }) => !answers.has(params.from));
    if (waiting.length === 0) return;
    const reply = new ReceivedMessage(params, line, this.answer);
    const passed = reply.pass().catch(() => undefined);
    for (const asking of waiting) {
      asking.passes.push(passed);
      this.note(asking, { station: reply.from, reply });
    }
  }

  private readonly answer: Answer = ({ id }, { method, ...params }) =>
    this.channel.call(method, method === "send" ? params : { id, ...params });

  private note(asking: Asking, answer: StationAnswer): void {
    const { answers, accepted, wantsAll } = asking;
    if (!answers.has(answer.station)) answers.set(answer.station, answer);
    const isComplete = answers.size >= accepted!.recipients.length;
    if (!isComplete && (wantsAll || !answer.reply)) return;
    asking.finish();
    if (!isComplete && !this.byId.has(accepted!.id)) this.tell("abandon", accepted!.id);
  }

  private timeOut(asking: Asking): void {
    const { accepted, answers } = asking;
    if (!accepted) return asking.finish(new WilcoError("expired", "The gateway did not accept the request in time."));
    for (const station of accepted.recipients.filter((each) => !answers.has(each)))
      answers.set(station, { station, error: errorOf({ id: accepted.id, station, cause: "expired" }) });
    this.giveUp(asking, undefined);
  }

  private giveUp(asking: Asking, error: Error | undefined): void {
    asking.finish(error);
    if (asking.accepted) this.withdraw(asking.accepted.id);
  }

  /** Another call with the same key may still want the request. */
  private withdraw(id: string): void {
    if (this.byId.has(id)) return;
    this.tell("cancel", id);
    this.tell("abandon", id);
  }

  /** Nobody waits for these calls. If one fails, the request still ends with its lifetime. */
  private tell(method: "cancel" | "abandon", id: string): void {
    this.channel.call(method, { id }).catch(() => undefined);
  }

  private remove(asking: Asking): void {
    const id = asking.accepted?.id ?? "";
    const others = this.byId.get(id);
    this.open.delete(asking);
    others?.delete(asking);
    if (others?.size === 0) this.byId.delete(id);
  }

  private failAll(error: Error): void {
    for (const asking of [...this.open]) asking.finish(error);
  }
}

function errorOf({ id, station, cause, reason }: Notifications["unanswered"]): WilcoError {
  const what = {
    rejected: `${station} refused the request`,
    expired: `${station} did not reply in time`,
    cancelled: `The request to ${station} was cancelled`,
    removed: `${station} was removed from the net`,
    already_settled: `${station} has answered this request`,
    superseded: `The reply from ${station} goes elsewhere`,
  }[cause];
  return new WilcoError(cause, reason ? `${what}: ${reason}` : `${what}.`, { id, reason });
}

/** The first reply. If there is none, a refusal says more than another station's silence. */
export function firstReply(answers: StationAnswer[]): NonNullable<StationAnswer["reply"]> {
  const reply = answers.find((answer) => answer.reply)?.reply;
  if (reply) return reply;
  throw (answers.find(({ error }) => error?.code === "rejected") ?? answers[0]!).error!;
}
