import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, simulate, type Station } from "../../../src/sim/index.js";
import { command, listen, net, texts } from "../../rigs/sim/scout.js";

const ENDED = { status: "fail", cause: "cancelled", reason: "the listener that it was for has ended" };
const end = (station: Station) => station.call("unlisten", { listener: "scout" });
const outcome = async (station: Station, id: string) => (await station.settled(id, HOUR / 2)).recipients[0];

/** The later instance gets what is sent to it now, and has had nothing else. */
async function expectOnlyNew(hq: Station, later: Awaited<ReturnType<typeof listen>>) {
  await hq.time.runFor(MINUTE);
  expect(await outcome(hq, await command(hq, "new"))).toMatchObject({ status: "pass" });
  expect(texts(later)).toEqual(["new"]);
}

const PLACES = ["alpha", "bravo", "hq"] as const;

test.each(PLACES)("events that waited or were in hand as it ended do not reach the next at %s", async (place) => {
  const sim = net();
  const { hq, alpha, time } = sim;
  await listen(alpha, { instance: 1 }, false);
  await time.runFor(MINUTE);
  const ids = [await command(hq, "in hand"), await command(hq, "waiting")];
  await time.runFor(MINUTE);
  await end(alpha);
  if (place !== "alpha") await time.runFor(500);
  const later = await listen(sim[place], { instance: 2 });
  for (const id of ids) expect(await outcome(hq, id)).toMatchObject(ENDED);
  await expectOnlyNew(hq, later);
});

test.each([
  ["heard of its end", "alpha"],
  ["heard of its end", "bravo"],
  ["missed its end", "alpha"],
  ["missed its end", "bravo"],
  ["never heard of it", "alpha"],
  ["never heard of it", "bravo"],
] as const)("an event from a sender that %s does not reach the next at %s", async (knowledge, place) => {
  const sim = net();
  const { hq, alpha, time } = sim;
  if (knowledge === "never heard of it") hq.powerOff();
  await listen(alpha, { instance: 1 });
  await time.runFor(MINUTE);
  if (knowledge === "missed its end") hq.powerOff();
  await end(alpha);
  await time.runFor(HOUR);
  if (!hq.powered) hq.powerOn();
  const id = await command(hq, "old");
  await time.runFor(20);
  const later = await listen(sim[place], { instance: 2 });
  expect(await outcome(hq, id)).toMatchObject(ENDED);
  await expectOnlyNew(hq, later);
});

test("an event for an ended instance fails soon, and the last one that it passed stays a pass", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { radio: {} });
  const first = await listen(alpha, { instance: 1 }, false);
  const stop = await command(hq, "stop");
  await time.runUntil(() => texts(first).length > 0);
  await first.call("pass", { id: stop });
  await end(alpha);
  const later = await listen(alpha, { instance: 2 });
  expect(await outcome(hq, stop)).toMatchObject({ status: "pass" });
  await end(alpha);
  await time.runFor(MINUTE);
  expect(await outcome(hq, await command(hq, "late"))).toMatchObject(ENDED);
  expect(texts(later)).toEqual([]);
});

test.each([false, true])("a parcel that comes late is refused by the next: EMCON %s", async (on) => {
  const { hq, alpha, lan, time } = net();
  await listen(alpha, { instance: 1 });
  await time.runFor(MINUTE);
  const mend = lan.dropWhen(({ from }) => from === "hq");
  await command(hq, "delayed");
  await time.runFor(5 * SECOND);
  hq.powerOff();
  mend();
  await end(alpha);
  const later = await listen(alpha, { instance: 2 });
  await alpha.call("emcon", { on });
  for (const { bytes } of lan.dropped) lan.inject(alpha, bytes, "hq");
  await time.runFor(MINUTE);
  hq.powerOn();
  await alpha.call("emcon", { on: false });
  await expectOnlyNew(hq, later);
});

test("an event expires by default, and does not reach the next when it is resent", async () => {
  const { hq, alpha, time } = net();
  (await listen(alpha, { instance: 1 })).close();
  await time.runFor(MINUTE);
  const id = await command(hq, "old");
  await time.runFor(HOUR + MINUTE);
  expect(await hq.statusOf(id)).toMatchObject({ cause: "expired" });
  const later = await listen(alpha, { instance: 2 });
  await time.runFor(MINUTE);
  await hq.powerCycle();
  await hq.call("resend", { id });
  expect(await outcome(hq, id)).toMatchObject(ENDED);
  await expectOnlyNew(hq, later);
});

test.each(["wipe", "takeover"])("events do not reach the instance that replaces one after a %s", async (fate) => {
  const { hq, alpha, bravo, time } = net();
  await listen(alpha, { instance: 1, standby: ["bravo"] }, false);
  await time.runFor(MINUTE);
  const id = await command(hq, "old");
  await time.runFor(MINUTE);
  if (fate === "wipe") alpha.wipe();
  else alpha.powerOff();
  const later = await listen(fate === "wipe" ? alpha : bravo, { instance: 2, takeover: fate === "takeover" });
  expect(await outcome(hq, id)).toMatchObject(ENDED);
  await expectOnlyNew(hq, later);
});

test("an event reaches the same instance after a move, restarts and a takeover", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  await listen(alpha, { instance: 1 });
  await time.runFor(MINUTE);
  lan.partition([hq]);
  const id = await command(hq, "patient");
  await alpha.call("migrate", { listener: "scout", to: "bravo", state: "1" });
  await expect(listen(bravo, { instance: 2 })).rejects.toMatchObject({ code: "listener_exists" });
  for (const station of [hq, bravo]) await station.powerCycle();
  expect((await listen(bravo)).answer.instance).toBe(1);
  await time.runFor(MINUTE);
  const same = await listen(alpha, { takeover: true });
  lan.mend();
  expect([await outcome(hq, id), texts(same)]).toMatchObject([{ status: "pass" }, ["patient"]]);
});

test.each(["never heard of the name", "knows only of the end"])(
  "an event from a sender that %s reaches an instance that was running",
  async (knowledge) => {
    const { hq, alpha, lan, time } = net();
    if (knowledge === "never heard of the name") lan.partition([hq]);
    await listen(alpha, { instance: 1 });
    await end(alpha);
    await time.runFor(MINUTE);
    lan.partition([hq]);
    const running = await listen(alpha, { instance: 2 });
    await time.runFor(HOUR);
    lan.mend();
    expect([await outcome(hq, await command(hq, "hello")), texts(running)]).toMatchObject([
      { status: "pass" },
      ["hello"],
    ]);
  },
);

test("an event with a key expires by default, and its repeat is known whatever was heard in between", async () => {
  const { hq, alpha, time } = net();
  const early = await command(hq, "early", { key: "a" });
  (await listen(alpha, { instance: 1 })).close();
  await time.runFor(MINUTE);
  expect(await command(hq, "early", { key: "a" })).toBe(early);
  const late = await command(hq, "late", { key: "b" });
  await time.runFor(HOUR + MINUTE);
  for (const id of [early, late]) expect(await hq.statusOf(id)).toMatchObject({ cause: "expired" });
});

test.each(["alpha", "hq"] as const)("the first instance at %s gets no event that has waited an hour", async (place) => {
  const sim = net();
  const { hq, time } = sim;
  const stale = await command(hq, "stale");
  await command(hq, "patient", { ttlMs: 3 * HOUR });
  await time.runFor(2 * HOUR);
  await command(hq, "recent");
  await hq.powerCycle();
  const first = await listen(sim[place], { instance: 1 });
  await time.runFor(MINUTE);
  expect([await outcome(hq, stale), texts(first)]).toMatchObject([{ cause: "expired" }, ["patient", "recent"]]);
});
