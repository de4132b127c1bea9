import { expect, test } from "vitest";
import { checkRoom } from "../../../src/doctor/station-checks.js";
import { wilcoAt } from "../../../src/doctor/finding.js";
import { bodyOf, HOUR, MINUTE, SeededRandom, type Station } from "../../../src/sim/index.js";
import { noise } from "../../rigs/sim/noise.js";
import { slowAndSmall, smallRecipient } from "../../rigs/sim/small-recipient.js";

const doctor = async (station: Station) =>
  checkRoom(2 ** 30, (await station.call("info", {})).store, wilcoAt(undefined));

const CURES = {
  consuming: (alpha: Station) => void alpha.consume({ window: 8 }),
  "a larger store": (alpha: Station) => ((alpha.maxStoreBytes *= 8), alpha.powerCycle()),
};

test.each(Object.entries(CURES))("a full inbox shows in the status, the log and doctor, until %s", async (_, cure) => {
  const { hq, alpha, time } = await smallRecipient();
  let id = "";
  for (let left = 60; left > 0; left--) id = await hq.send(alpha, noise(3000));
  for (let look = 0; look < 50; look++) {
    await time.runFor(7000);
    expect(await hq.statusOf(id)).toMatchObject({
      stage: "queued",
      reason: expect.stringMatching(/is full.*maxBytes/),
    });
  }
  expect(alpha.warnings).toEqual([expect.stringMatching(/refuses messages from hq.*inbox/)]);
  expect(await doctor(alpha)).toMatchObject({ level: "fault", code: "no_room", text: alpha.warnings[0] });
  await cure(alpha);
  await time.runFor(5 * MINUTE);
  expect((await hq.statusOf(id)).stage).not.toBe("queued");
  expect(await doctor(alpha)).toMatchObject({ level: "ok" });
});

test("a full outbox shows in the log and doctor, until messages are cancelled", async () => {
  const { hq, alpha } = await smallRecipient();
  hq.powerOff();
  const ids: string[] = [];
  await expect(async () => {
    for (;;) ids.push(await alpha.send(hq, noise(3000)));
  }).rejects.toMatchObject({ code: "store_full" });
  expect(alpha.warnings).toEqual([expect.stringContaining("refuses new messages")]);
  expect(await doctor(alpha)).toMatchObject({ level: "fault", code: "no_room" });
  for (const id of ids) await alpha.call("cancel", { id });
  expect(await doctor(alpha)).toMatchObject({ level: "ok" });
});

test.each([
  ["migrate", { listener: "nobody", to: "hq" }],
  ["emit", { source: "s", type: "t", to: "scout", body: { format: "bytes", bytes: noise(60_000) } }],
] as const)("a refused %s leaves an announced absence as it is", async (method, params) => {
  const { alpha } = await smallRecipient();
  await alpha.call("away", { forMs: HOUR });
  await expect(alpha.call(method, params)).rejects.toThrow();
  expect((await alpha.call("info", {})).awayForMs).toBeGreaterThan(0);
});

test("the inbox says handed only while a consumer has the message", async () => {
  const { hq, alpha, time } = await smallRecipient();
  const consumer = alpha.consume({ decide: () => "hold" });
  const id = await hq.send(alpha, "x");
  await time.runFor(MINUTE);
  const listed = async () => (await alpha.call("inbox", {})).messages;
  expect(await listed()).toMatchObject([{ state: "handed" }]);
  consumer.stop();
  await time.runFor(MINUTE);
  expect(await listed()).toMatchObject([{ state: "waiting", redelivered: true }]);
  expect(await alpha.call("discard", { id })).toEqual({ count: 1 });
});

test("a correction goes at once, though the messages behind it were refused", async () => {
  const { hq, alpha, time } = await slowAndSmall(2 ** 17);
  const consumer = alpha.consume({ decide: ({ text }) => (text === "bad" ? { fail: "no" } : "pass") });
  const id = await hq.send(alpha, "bad");
  for (let at = 0; at < 60; at++) await hq.send(alpha, new SeededRandom(at).bytes(500));
  await time.runFor(3 * HOUR);
  await hq.call("resend", { id, body: bodyOf("good") });
  await time.runUntil(() => consumer.applied.length > 0, MINUTE);
  await time.runUntil(() => consumer.applied.length === 61, HOUR);
});

test.each([true, false])("a small message goes after a large one that was refused (ordered: %s)", async (ordered) => {
  const { hq, alpha, time } = await slowAndSmall(2 ** 17);
  let large = "";
  for (const seed of [1, 2]) large = await hq.send(alpha, new SeededRandom(seed).bytes(20_000), { ordered });
  await time.runFor(3 * HOUR);
  if (ordered) await hq.call("cancel", { id: large });
  await time.runFor(HOUR);
  expect((await doctor(alpha)).level).toBe(ordered ? "ok" : "fault");
  const id = await hq.send(alpha, "small", { ordered });
  await time.runFor(MINUTE);
  expect(await hq.statusOf(id)).toMatchObject({ stage: "delivered" });
});
