import { expect, test } from "vitest";
import type { Method } from "../../protocol/api/calls.js";
import type { RecipientStatus } from "../../protocol/api/types.js";
import { callOf, type Given } from "../../src/sim/calls.js";
import type { Happening } from "../../src/sim/history.js";
import { bodyOf, type Entry, type Message, type SendOptions } from "../../src/sim/index.js";
import { judge } from "./oracle/oracle.js";

/** A history written by hand, one second an entry, in which hq sends and alpha consumes. */
class Tale {
  private readonly entries: Entry[] = [];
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

  audit() {
    this.auditMs = this.entries.length * 1000;
    return this;
  }

  breaches() {
    return judge(this.entries, { stations: ["hq", "alpha"], groups: {} }, this.auditMs);
  }

  private status(id: string, row: Partial<RecipientStatus>) {
    return { id, subject: id, recipients: [{ name: "alpha", ...row }] };
  }
}

const PENDING = { status: "pending", stage: "queued" } as const;
const PASS = { status: "pass" } as const;
const REJECTED = { status: "fail", cause: "rejected", reason: "no" } as const;
const EXPIRED = { status: "fail", cause: "expired" } as const;
const CANCELLED = { status: "fail", cause: "cancelled" } as const;
const AGAIN = { redelivered: true };

test("an honest history has no breach", () => {
  const tale = new Tale().send("1").send("2").send("3", { ttlMs: 2000 }).send("4");
  tale.hand("1").fail("1").show("1", REJECTED).correct("1");
  tale.hand("1", { ...AGAIN, body: bodyOf("better") }).pass("1");
  tale.cancel("2").hand("4").reconnect().hand("4", AGAIN).pass("4");
  tale.at("alpha", { kind: "restore" }).reconnect().hand("4").pass("4");
  tale.audit().show("1", PASS).show("2", CANCELLED).show("3", EXPIRED).show("4", PASS);
  expect(tale.breaches()).toEqual([]);
});

test.each<[string, (tale: Tale) => Tale]>([
  ["no longer in the outbox", (t) => t.audit()],
  ["never settled", (t) => t.audit().show("1", PENDING)],
  ["never put on disk", (t) => t.hand("1").show("1", PASS)],
  ["passed another body", (t) => t.hand("1").pass("1").correct("1").show("1", PASS)],
  [
    "a note that alpha never gave",
    (t) =>
      t
        .hand("1")
        .pass("1")
        .show("1", { ...PASS, note: "done" }),
  ],
  ["went from pass to pending", (t) => t.hand("1").pass("1").show("1", PASS).show("1", PENDING)],
  ["a rejection that nobody made", (t) => t.hand("1").show("1", REJECTED)],
  ["an old fail overwrote", (t) => t.hand("1").fail("1").show("1", REJECTED).correct("1").show("1", REJECTED)],
  ["a cancel that nobody made", (t) => t.show("1", CANCELLED)],
  ["expired Infinity ms early", (t) => t.show("1", EXPIRED)],
  ["expired 1000 ms early", (t) => t.send("2", { ttlMs: 4000 }).show("2", EXPIRED)],
  ["failed with cause undefined", (t) => t.show("1", { status: "fail" })],
  ["failed with cause removed", (t) => t.show("1", { status: "fail", cause: "removed" })],
  ["yet stays failed", (t) => t.hand("1").cancel("1").pass("1").audit().show("1", CANCELLED)],
  ["one send became two messages", (t) => t.send("1", {}, "other")],
  ["again after its pass", (t) => t.hand("1").pass("1").hand("1", AGAIN)],
  ["seen before and does not say so", (t) => t.hand("1").reconnect().hand("1")],
  [
    "moved from",
    (t) =>
      t
        .hand("1")
        .reconnect()
        .hand("1", { ...AGAIN, seq: 7 }),
  ],
  ["share the place", (t) => t.send("2").hand("1").cancel("1").reconnect().hand("2", { seq: 1 })],
  ["2 was handed over ahead of 1", (t) => t.send("2").hand("2", { stream: "after a restart" })],
  ["2 was handed over ahead of 1", (t) => t.send("2").reconnect(8).hand("1").fail("1").hand("2")],
  ["2 was passed ahead of 1", (t) => t.send("2").reconnect(8).hand("1").hand("2").pass("2")],
  ["beyond the window", (t) => t.send("2").hand("1").hand("2")],
  ["strange body", (t) => t.hand("1", { body: bodyOf("garbled") })],
  ["claims an age", (t) => t.hand("1", { ageMs: 60_000 })],
  ["withdrawn as cancelled with no cause", (t) => t.hand("1", { withdrawn: "cancelled" })],
])("a bad history is caught: %s", (breach, tell) => {
  expect(tell(new Tale().send("1")).breaches()).toContainEqual(expect.stringContaining(breach));
});

test("a restored store answers for what its backup held, and for nothing since", () => {
  const tale = new Tale().send("1").send("2").hand("1").pass("1").at("alpha", { kind: "backup", image: 1 });
  tale.hand("2").pass("2").at("alpha", { kind: "restore", image: 1 }).reconnect(8);
  expect(tale.hand("2").breaches()).toEqual([]);
  expect(tale.hand("1", AGAIN).breaches()).toContainEqual(expect.stringContaining("1 was handed over again"));
});

test("a full store may let a settled status go, and no other", () => {
  const tale = new Tale().send("1").send("2").hand("1").pass("1").at("hq", { kind: "squeeze", bytes: 4096 });
  expect(tale.audit().breaches()).toEqual([expect.stringContaining("2 was accepted and is no longer in the outbox")]);
});
