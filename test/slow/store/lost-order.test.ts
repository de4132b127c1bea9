import { expect, test } from "vitest";
import { keyOf } from "../../../src/engine/storage/keys.js";
import { bodyOf, MINUTE, simulate, type Station } from "../../../src/sim/index.js";
import { recoverWithout } from "../../rigs/sim/remains.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";

const { messages, owners: slots, outStreams, outRanges } = PREFIXES;
const OLD = Array.from({ length: 40 }, (_, n) => `${n}`);
const among = (tables: string[], key: string) => tables.includes(key[0]!);

test.for<[string, (hq: Station) => unknown]>([
  [
    "the end of a stream",
    (hq) =>
      recoverWithout(
        hq,
        (key) =>
          among([slots, outStreams, outRanges], key) || (among([messages], key) && key > messages + keyOf(0, 11)),
      ),
  ],
  [
    "all of a stream but its places",
    (hq) => recoverWithout(hq, (key) => among([messages, outStreams, outRanges], key)),
  ],
  ["its whole store", (hq) => hq.wipe()],
])("a sender that loses %s does not overtake what had arrived", async ([, lose]) => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  for (const text of OLD) await hq.send(alpha, text);
  await time.runFor(MINUTE);
  lose(hq);
  const id = await hq.send(alpha, "new");
  await time.runFor(MINUTE);
  await alpha.powerCycle();
  const clerk = alpha.consume({ thinkMs: () => 100 });
  await hq.settled(id);
  expect(clerk.consumed()).toEqual([...OLD, "new"]);
});

test("a wiped sender's new messages do not wait behind a rejection that it can no longer resend", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  for (const text of OLD) await hq.send(alpha, text);
  await time.runFor(MINUTE);
  hq.wipe();
  const id = await hq.send(alpha, "new");
  await time.runFor(MINUTE);
  const clerk = alpha.consume({ decide: ({ text }) => (text === "2" ? { fail: "no" } : "pass") });
  await hq.settled(id);
  expect(clerk.consumed()).toEqual(["0", "1", "new"]);
});

test("a rebuilt stream stays ahead of a later one that holds only a resent older message", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  const expired = await hq.send(alpha, "resent", { ttlMs: 30 * MINUTE });
  await time.runFor(40 * MINUTE);
  const clerk = alpha.consume({ decide: ({ text }) => (text === "wrong" ? { fail: "no" } : "pass") });
  const rejected = await hq.send(alpha, "wrong");
  await hq.settled(rejected);
  const first = [...hq.store.snapshot().keys()].find((key) => key[0] === outStreams);
  await hq.powerCycle();
  await hq.call("resend", { id: expired });
  await hq.powerCycle();
  const last = await hq.send(alpha, "last");
  await time.runFor(MINUTE);
  recoverWithout(hq, (key) => key === first);
  await time.runFor(5 * MINUTE);
  await hq.call("resend", { id: rejected, body: bodyOf("right") });
  await hq.settled(last);
  expect(clerk.consumed()).toEqual(["right", "resent", "last"]);
});
