import type { Method } from "../../../protocol/api/methods.js";
import { Refusal, type ErrorCode } from "../../../protocol/api/errors.js";
import type { RecipientStatus } from "../../../protocol/api/types.js";
import { callOf, type Given } from "../../../src/sim/calls.js";
import type { Happening } from "../../../src/sim/history.js";
import { bodyOf, type Entry, type Message, type SendOptions } from "../../../src/sim/index.js";
import type { Release } from "../../rigs/oracle/losses.js";
import { judge } from "../../rigs/oracle/oracle.js";
import { unmarkedRepeats } from "../../rigs/oracle/sightings.js";

/** A history written by hand, one second an entry, in which hq sends and alpha consumes. */
export class Tale {
  private readonly entries: Entry[] = [];
  private readonly releases: Release[] = [];
  private connection = 100;
  private auditMs: number | undefined;

  constructor() {
    this.at("hq", { kind: "power", on: true }).at("alpha", { kind: "power", on: true }).reconnect();
  }

  at(box: string, happening: Happening) {
    this.entries.push({ ...happening, atMs: this.entries.length * 1000, box, station: box });
    return this;
  }

  call<M extends Method>(box: string, method: M, params: Given<M>, result: object = {}) {
    const call = { connection: box === "hq" ? 1 : this.connection, ticket: this.entries.length };
    this.at(box, { kind: "call", ...call, call: callOf(method, params) });
    return this.at(box, { kind: "answer", ...call, answer: { result: result as never } });
  }

  reconnect(window = 1) {
    this.at("alpha", { kind: "closed", connection: this.connection++ });
    return this.call("alpha", "consume", { topic: "t", window });
  }

  send(id: string, options: SendOptions = {}, answeredId = id) {
    const params = { to: ["alpha"], topic: "t", subject: id, body: bodyOf(id), ...options };
    return this.call("hq", "send", params, { id: answeredId });
  }

  hand(id: string, changes: Partial<Message> = {}) {
    const head = { id, from: "hq", topic: "t", subject: id, precedence: "routine" as const, stream: "s" };
    const params = { ...head, seq: Number(id), ageMs: 0, redelivered: false, body: bodyOf(id), ...changes };
    const notification = { method: "message" as const, params };
    return this.at("alpha", { kind: "notification", connection: this.connection, notification });
  }

  pass = (id: string) => this.call("alpha", "pass", { id });
  fail = (id: string) => this.call("alpha", "fail", { id, reason: "no" });
  show = (id: string, row: Partial<RecipientStatus>) => this.call("hq", "status", { id }, this.status(id, row));
  cancel = (id: string) => this.call("hq", "cancel", { id }, this.status(id, CANCELLED));
  correct = (id: string) =>
    this.call("hq", "resend", { id, to: ["alpha"], body: bodyOf("better") }, this.status(id, PENDING));
  replay = (anyRecipient = false) => this.call("hq", "replay", { topic: "t", to: ["alpha"], anyRecipient });
  resend = (id: string) => this.call("hq", "resend", { id }, this.status(id, PENDING));
  wipe = (box: string) => this.at(box, { kind: "restore" }).reconnect();
  backup = (box: string) => this.at(box, { kind: "backup", image: 1 });
  restore = (box: string) => this.at(box, { kind: "restore", image: 1 }).reconnect();
  squeeze = (bytes?: number) => this.at("hq", { kind: "squeeze", bytes });

  /** Alpha gives up its verdicts on the ids that start so. */
  release(idsFrom: string) {
    this.releases.push({ station: "alpha", atMs: this.entries.length * 1000 - 500, idsFrom });
    return this;
  }

  noticeReset() {
    const notification = { method: "reset" as const, params: { station: "alpha" } };
    return this.at("hq", { kind: "notification", connection: 1, notification });
  }

  refuseSend(id: string, code: ErrorCode) {
    const call = { connection: 1, ticket: this.entries.length };
    this.at("hq", {
      kind: "call",
      ...call,
      call: callOf("send", { to: ["alpha"], topic: "t", subject: id, body: bodyOf(id) }),
    });
    return this.at("hq", { kind: "answer", ...call, answer: { refusal: new Refusal(code, "") } });
  }

  emit = () => this.call("hq", "emit", { source: "ops", type: "alert", to: "warden", body: bodyOf("alert") });

  sight(box: string) {
    const head = { id: "e", listener: "warden", source: "ops", station: "hq", type: "alert", seq: 1 };
    const params = { ...head, unicast: true, redelivered: false, body: bodyOf("alert") };
    return this.at(box, { kind: "notification", connection: 2, notification: { method: "event", params } });
  }

  audit() {
    this.auditMs = this.entries.length * 1000;
    return this;
  }

  breaches() {
    const net = { stations: ["hq", "alpha"], groups: {}, releases: this.releases };
    return [...judge(this.entries, net, this.auditMs), ...unmarkedRepeats(this.entries, "warden")];
  }

  private status(id: string, row: Partial<RecipientStatus>) {
    return { id, subject: id, recipients: [{ name: "alpha", ...row }] };
  }
}

export const PENDING = { status: "pending", stage: "queued" } as const;
export const PASS = { status: "pass" } as const;
export const REJECTED = { status: "fail", cause: "rejected", reason: "no" } as const;
export const EXPIRED = { status: "fail", cause: "expired" } as const;
export const CANCELLED = { status: "fail", cause: "cancelled" } as const;
export const AGAIN = { redelivered: true };
