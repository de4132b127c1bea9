import { expect, test } from "vitest";
import { HOUR, MINUTE, SeededRandom } from "../../../src/sim/index.js";
import { noise } from "../../rigs/sim/noise.js";
import { slowAndSmall, smallRecipient } from "../../rigs/sim/small-recipient.js";

test("many unconsumed topics leave room to send, for flash, and for a topic that gains a consumer", async () => {
  const { hq, alpha, time } = await smallRecipient();
  const ids = [];
  for (let at = 0; at < 300; at++) ids.push(await hq.send(alpha, noise(500), { topic: `t${at}` }));
  await time.runFor(HOUR);
  expect(await hq.statusOf(ids[299])).toMatchObject({ stage: "queued", reason: expect.stringContaining("is full") });
  await alpha.send(hq, "still here");
  const flash = await hq.send(alpha, "contact", { topic: "alerts", precedence: "flash" });
  await time.runFor(MINUTE);
  expect(await hq.statusOf(flash)).toMatchObject({ stage: "delivered" });
  alpha.consume({ topic: "t299" });
  expect((await hq.settled(ids[299], MINUTE)).recipients[0].status).toBe("pass");
});

test("many refused streams all go on soon after the store is made larger", async () => {
  const { hq, alpha, time } = await slowAndSmall(2 ** 16);
  for (let at = 0; at < 100; at++) await hq.send(alpha, new SeededRandom(at).bytes(200), { topic: `t${at}` });
  await time.runFor(6 * HOUR);
  alpha.maxStoreBytes = 2 ** 26;
  await alpha.powerCycle();
  await time.runFor(HOUR);
  expect((await alpha.call("info", {})).queues.inbox).toBe(100);
});
