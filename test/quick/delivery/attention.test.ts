import { expect, test } from "vitest";
import { HOUR, MINUTE, simulate } from "../../../src/sim/index.js";

const ABSENT = "no application is running there to give a verdict";
const IN_HAND = "the application has it, and has given no verdict yet";
const BEHIND = "an application is running there, and other messages need its verdict first";

const reasons = (hq, ids) => Promise.all(ids.map(async (id) => (await hq.statusOf(id)).reason));

test("a pending status follows the application as it starts, answers and stops", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const ids = [await hq.send(alpha, "one"), await hq.send(alpha, "two"), await hq.send(alpha, "three")];
  await time.runFor(10_000);
  expect(await reasons(hq, ids)).toEqual([ABSENT, ABSENT, ABSENT]);

  const clerk = alpha.consume({ decide: () => "hold" });
  await time.runFor(10_000);
  expect(await reasons(hq, ids)).toEqual([IN_HAND, BEHIND, BEHIND]);

  await alpha.call("pass", { id: ids[0] });
  await time.runFor(10_000);
  expect(await reasons(hq, ids)).toEqual([undefined, IN_HAND, BEHIND]);

  clerk.stop();
  await time.runFor(10_000);
  expect(await reasons(hq, ids)).toEqual([undefined, ABSENT, ABSENT]);
});

test("an application has all of the unordered messages", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  alpha.consume({ decide: () => "hold" });
  const ids = [await hq.send(alpha, "one", { ordered: false }), await hq.send(alpha, "two", { ordered: false })];
  await time.runFor(10_000);
  expect(await reasons(hq, ids)).toEqual([IN_HAND, IN_HAND]);
});

test("an application that did not come back after a power cut is reported", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume({ decide: () => "hold" });
  const id = await hq.send(alpha, "one");
  await time.runFor(10_000);
  expect(await reasons(hq, [id])).toEqual([IN_HAND]);

  alpha.powerOff();
  clerk.stop();
  alpha.powerOn();
  await time.runFor(20_000);
  expect(await reasons(hq, [id])).toEqual([ABSENT]);
});

test("the status says that the report is old once the station has stopped answering", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"]);
  alpha.consume({ decide: () => "hold" });
  const id = await hq.send(alpha, "one");
  await time.runFor(10_000);
  alpha.powerOff();
  await time.runFor(HOUR);
  expect((await hq.statusOf(id)).reason).toMatch(`${IN_HAND}, at its last report; `);
});

test("an application that keeps crashing costs little airtime", async () => {
  async function framesWith(crashes) {
    const { hq, alpha, time, air } = simulate(["hq", "alpha"]);
    const clerk = alpha.consume({ decide: () => "hold" });
    await hq.send(alpha, "one");
    for (let count = 0; count < 360; count++) {
      if (crashes) clerk.disconnect(5000);
      await time.runFor(10_000);
    }
    await time.runFor(MINUTE);
    return air.total().frames;
  }
  // 720 changes in an hour. Each report is a frame and its acknowledgement.
  expect((await framesWith(true)) - (await framesWith(false))).toBeLessThan(2 * 80);
});
