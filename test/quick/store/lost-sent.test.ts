import { expect, test } from "vitest";
import { numberOf } from "../../../src/engine/storage/keys.js";
import { BUNDLE_RECORDS } from "../../../src/engine/storage/numbered-table.js";
import { MINUTE, simulate } from "../../../src/sim/index.js";
import { recoverWithout } from "../../rigs/sim/remains.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";
import { command, listen } from "../../rigs/sim/scout.js";

const COUNT = 3 * BUNDLE_RECORDS;

/** Three bundles of messages from hq, which wait in alpha's inbox. */
async function delivered() {
  const net = simulate(["hq", "alpha"], { ip: {} });
  const ids: string[] = [];
  for (let n = 0; n < COUNT; n++) ids.push(await net.hq.send(net.alpha, `${n}`));
  await net.time.runFor(MINUTE);
  return { ...net, ids };
}

const losing = (bundles: number[], tables: string[]) => (key: string) =>
  key[0] === PREFIXES.messages
    ? bundles.includes(numberOf(key.slice(1)))
    : tables.some((table) => PREFIXES[table] === key[0]);

test("lost messages at the end of a lost stream are cancelled, and hold nothing at their recipient", async () => {
  const { hq, alpha, time, ids } = await delivered();
  const losses = recoverWithout(hq, losing([1, 2], ["outStreams", "outRanges"]));
  expect(losses.named).toEqual(ids.slice(BUNDLE_RECORDS));
  const id = await hq.send(alpha, "new");
  await time.runFor(MINUTE);
  const clerk = alpha.consume();
  await hq.settled(id);
  expect(clerk.applied.map((message) => message.id)).toEqual([...ids.slice(0, BUNDLE_RECORDS), id]);
  expect((await alpha.call("inbox", {})).messages).toEqual([]);
});

test("a pending message that is lost with its place is not reported as a settled status", async () => {
  const { hq, ids } = await delivered();
  expect(recoverWithout(hq, losing([1], ["owners", "outStreams", "outRanges"]))).toMatchObject({
    sent: BUNDLE_RECORDS,
    named: ids.slice(BUNDLE_RECORDS, 2 * BUNDLE_RECORDS),
    statuses: 0,
  });
});

test("a message that is lost with its place, but not with its stream, is counted once", async () => {
  const { hq } = await delivered();
  expect(recoverWithout(hq, losing([2], ["owners"]))).toMatchObject({ sent: BUNDLE_RECORDS, statuses: 0 });
});

test("a lost message that had passed is reported as a settled status", async () => {
  const { hq, alpha, ids } = await delivered();
  alpha.consume();
  await hq.settled(ids.at(-1)!);
  expect(recoverWithout(hq, losing([1], ["owners"]))).toMatchObject({ sent: 0, named: [], statuses: BUNDLE_RECORDS });
});

test("a lost message that was resent in a later run is named by its own id", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  const id = await hq.send(alpha, "late", { ttlMs: MINUTE });
  await time.runFor(10 * MINUTE);
  await hq.powerCycle();
  await hq.call("resend", { id });
  expect(recoverWithout(hq, losing([0], [])).named).toEqual([id]);
  expect(await hq.statusOf(id)).toMatchObject({ status: "fail", cause: "cancelled" });
});

test("an event whose stream's record is lost is still probed, so a receipt that was lost with it is recovered", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  const scout = await listen(alpha, {}, false);
  const id = await command(hq, "go");
  await time.runFor(MINUTE);
  const beforeReceipt = hq.backup();
  await scout.call("pass", { id });
  await hq.settled(id);
  hq.restore(beforeReceipt);
  recoverWithout(hq, losing([], ["outStreams"]));
  await time.runFor(30 * MINUTE);
  expect(await hq.statusOf(id)).toMatchObject({ status: "pass" });
});
