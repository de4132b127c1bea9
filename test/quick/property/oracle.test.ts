import { expect, test } from "vitest";
import { bodyOf } from "../../../src/sim/index.js";
import { AGAIN, CANCELLED, EXPIRED, PASS, PENDING, REJECTED, Tale } from "./tale.js";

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

type Telling = (tale: Tale) => Tale;
const RETAIN = { retain: true };
const BRIEF = { ttlMs: 1000 };
const FORGOTTEN = { ...EXPIRED, reason: "the recipient has no record of it" };

// Each pair differs in whether the mishap touched that message.
test.each<[string, excused: Telling, caught: Telling]>([
  [
    "again after its pass",
    (t) => t.send("1", RETAIN).hand("1").pass("1").wipe("alpha").replay().hand("1", { seq: 2 }),
    (t) =>
      t
        .wipe("alpha")
        .send("1", RETAIN)
        .hand("1")
        .pass("1")
        .replay()
        .hand("1", { ...AGAIN, seq: 2 }),
  ],
  [
    "seen before and does not say so",
    (t) => t.send("1", RETAIN).hand("1").wipe("alpha").replay().hand("1"),
    (t) => t.wipe("alpha").send("1", RETAIN).hand("1").replay().reconnect().hand("1"),
  ],
  [
    "below its stream's watermark",
    (t) => t.send("1", RETAIN).send("2").hand("1").pass("1").hand("2").pass("2").wipe("alpha").replay().hand("1"),
    (t) => t.send("1", RETAIN).send("2").hand("1").pass("1").wipe("alpha").hand("2").pass("2").replay().hand("1"),
  ],
  [
    "withdrawn as cancelled with no cause",
    (t) => t.send("1").backup("alpha").hand("1").pass("1").restore("alpha").hand("1", { withdrawn: "cancelled" }),
    (t) => t.send("1").backup("alpha").restore("alpha").hand("1", { withdrawn: "cancelled" }),
  ],
  [
    "withdrawn as expired with no cause",
    (t) => t.send("1", BRIEF).backup("hq").restore("hq").hand("1", { withdrawn: "expired" }),
    (t) => t.send("1").backup("hq").restore("hq").hand("1", { withdrawn: "expired" }),
  ],
  [
    "went from pass to pending",
    (t) =>
      t.send("1", RETAIN).hand("1").pass("1").show("1", PASS).wipe("alpha").noticeReset().replay().show("1", PENDING),
    (t) =>
      t.wipe("alpha").noticeReset().send("1", RETAIN).hand("1").pass("1").show("1", PASS).replay().show("1", PENDING),
  ],
  [
    "yet stays failed",
    (t) => t.send("1").hand("1").pass("1").wipe("alpha").cancel("1").audit().show("1", CANCELLED),
    (t) => t.send("1").wipe("alpha").hand("1").cancel("1").pass("1").audit().show("1", CANCELLED),
  ],
  [
    "yet stays failed",
    (t) =>
      t
        .send("1", BRIEF)
        .show("1", EXPIRED)
        .backup("hq")
        .resend("1")
        .hand("1")
        .pass("1")
        .restore("hq")
        .audit()
        .show("1", EXPIRED),
    (t) => t.send("1", BRIEF).backup("hq").hand("1").pass("1").restore("hq").audit().show("1", EXPIRED),
  ],
  [
    "expired while it stood rejected",
    (t) => t.send("1", BRIEF).hand("1").fail("1").show("1", REJECTED).wipe("alpha").show("1", EXPIRED),
    (t) => t.send("1", BRIEF).wipe("alpha").hand("1").fail("1").show("1", REJECTED).show("1", EXPIRED),
  ],
  [
    "expired while it stood rejected",
    (t) =>
      t
        .send("1", BRIEF)
        .hand("1")
        .fail("1")
        .show("1", REJECTED)
        .backup("hq")
        .resend("1")
        .restore("hq")
        .show("1", REJECTED)
        .show("1", EXPIRED),
    (t) => t.send("1", BRIEF).hand("1").fail("1").show("1", REJECTED).backup("hq").restore("hq").show("1", EXPIRED),
  ],
  [
    "expired Infinity ms early",
    (t) => t.send("1").backup("hq").hand("1").pass("1").wipe("alpha").restore("hq").show("1", FORGOTTEN),
    (t) => t.send("1").backup("hq").wipe("alpha").hand("1").pass("1").restore("hq").show("1", FORGOTTEN),
  ],
  [
    "moved from",
    (t) => t.send("1").backup("hq").hand("1").pass("1").wipe("alpha").restore("hq").resend("1").hand("1", { seq: 2 }),
    (t) =>
      t
        .send("1")
        .backup("hq")
        .hand("1")
        .restore("hq")
        .resend("1")
        .hand("1", { ...AGAIN, seq: 2 }),
  ],
  [
    "no longer in the outbox",
    (t) => t.send("1").squeeze(4096).hand("1").pass("1").squeeze().audit(),
    (t) => t.send("1").squeeze(4096).squeeze().hand("1").pass("1").audit(),
  ],
  [
    "no longer in the outbox",
    (t) => t.send("1").backup("hq").hand("1").pass("1").restore("hq").squeeze(4096).audit(),
    (t) => t.send("1").backup("hq").restore("hq").squeeze(4096).audit(),
  ],
  [
    "a proper send was refused",
    (t) => t.squeeze(4096).refuseSend("1", "store_full"),
    (t) => t.squeeze(4096).squeeze().refuseSend("1", "store_full"),
  ],
  [
    "came unmarked",
    (t) => t.emit().sight("alpha").wipe("alpha").sight("alpha"),
    (t) => t.emit().wipe("alpha").sight("alpha").sight("bravo"),
  ],
  [
    "came unmarked",
    (t) => t.emit().backup("hq").sight("alpha").restore("hq").sight("bravo"),
    (t) => t.backup("hq").restore("hq").emit().sight("alpha").sight("bravo"),
  ],
])("a lost or full store excuses only what it touched: %s", (breach, excused, caught) => {
  expect(excused(new Tale()).breaches()).toEqual([]);
  expect(caught(new Tale()).breaches()).toContainEqual(expect.stringContaining(breach));
});

test.each<[string, allowed: Telling, caught: Telling]>([
  [
    "was not meant for alpha",
    (t) =>
      t
        .send("1", { ...RETAIN, to: ["hq"] })
        .replay(true)
        .hand("1"),
    (t) =>
      t
        .send("1", { ...RETAIN, to: ["hq"] })
        .replay()
        .hand("1"),
  ],
  [
    "pending after its lifetime",
    (t) =>
      t
        .send("1", { ...RETAIN, ...BRIEF, holdOnExpiry: true })
        .show("1", EXPIRED)
        .replay()
        .show("1", PENDING),
    (t) =>
      t
        .send("1", { ...RETAIN, ...BRIEF })
        .show("1", EXPIRED)
        .replay()
        .show("1", PENDING),
  ],
  [
    "again after its pass",
    (t) => t.send("1").hand("1").pass("1").release("1").hand("1", AGAIN),
    (t) => t.send("1").hand("1").pass("1").release("1").hand("1"),
  ],
  [
    "again after its pass",
    (t) => t.send("1").hand("1").pass("1").release("1").hand("1", AGAIN),
    (t) => t.send("1").release("1").hand("1").pass("1").release("2").hand("1", AGAIN),
  ],
])("a replay or a release allows no more than it must: %s", (breach, allowed, caught) => {
  expect(allowed(new Tale()).breaches()).toEqual([]);
  expect(caught(new Tale()).breaches()).toContainEqual(expect.stringContaining(breach));
});
