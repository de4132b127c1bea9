import { expect, test } from "vitest";
import { keyOf, PREFIXES } from "../../src/engine/tables.js";
import { MINUTE, simulate, type Station } from "../../src/sim/index.js";
import { recoverWithout } from "./remains.js";

const { messages, slots, outStreams, outRanges } = PREFIXES;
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
