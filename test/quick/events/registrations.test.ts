import { expect, test } from "vitest";
import { BackupRestorer } from "../../../src/engine/recovery/index.js";
import { HOUR, MINUTE, simulate, type Station } from "../../../src/sim/index.js";
import { command, listen, net, texts } from "../../rigs/sim/scout.js";

/** A backup as `wilco store restore` puts it back. */
function restorable(station: Station) {
  const image = station.backup();
  const contents = new Map<string, Uint8Array>();
  const restorer = new BackupRestorer(
    { get: (key) => contents.get(key), put: (key, value) => void contents.set(key, value) },
    false,
  );
  for (const [key, value] of image.contents) restorer.put(key, value);
  restorer.finish();
  return { ...image, contents };
}

/** The listener's hand-off to bravo is held up, and alpha loses its store. Nothing from alpha has reached hq yet. */
async function lateHandOff(fate: string) {
  const sim = net();
  const { hq, alpha, bravo, lan, time } = sim;
  const first = await listen(alpha);
  await time.runFor(MINUTE);
  const image = fate === "restored" ? restorable(alpha) : undefined;
  const mend = lan.dropWhen(({ from }) => from === "alpha");
  first.request("migrate", { listener: "scout", to: "bravo" });
  await time.runFor(100);
  const handOff = [...lan.dropped];
  alpha.restore(image);
  const arrive = async () => {
    for (const { bytes } of handOff) lan.inject(bravo, bytes, "alpha");
    await time.runFor(100);
    return listen(bravo);
  };
  return { ...sim, hq, mend, arrive };
}

test.each(["wiped", "restored"])("a sender that never noticed a %s station marks what it sent there", async (fate) => {
  const { hq, alpha, time, mend, arrive } = await lateHandOff(fate);
  mend();
  const second = await listen(alpha, {}, false);
  const id = await command(hq, "twice");
  await time.runFor(MINUTE);
  const moved = await arrive();
  await hq.settled(id, HOUR);
  await hq.settled(await command(hq, "once"), HOUR);
  expect([texts(second), moved.heard("event")]).toMatchObject([
    ["twice"],
    [{ id, redelivered: true }, { redelivered: false }],
  ]);
});

test.each(["wiped", "restored"])("a %s station takes no event until its sender has heard of that", async (fate) => {
  const { hq, alpha, time, arrive } = await lateHandOff(fate);
  const second = await listen(alpha, {}, false);
  const id = await command(hq, "once");
  await time.runFor(MINUTE);
  const moved = await arrive();
  await hq.settled(id, HOUR);
  expect([texts(second), texts(moved)]).toEqual([[], ["once"]]);
});

test.each([false, true])("an event in hand is marked for a new listener at its wiped station: EMCON %s", async (on) => {
  const { hq, alpha, time } = net();
  const first = await listen(alpha, {}, false);
  await time.runFor(MINUTE);
  if (on) await alpha.call("emcon", { on });
  const id = await command(hq, "twice");
  await time.runUntil(() => texts(first).length > 0);
  alpha.wipe();
  if (on) await alpha.call("emcon", { on });
  const second = await listen(alpha);
  await time.runUntil(() => texts(second).length > 0, HOUR);
  expect(second.heard("event")).toMatchObject([{ id, redelivered: true }]);
});

test("an event is marked for a listener that registered afresh elsewhere, and has moved", async () => {
  const { hq, alpha, bravo, charlie, lan, time } = simulate(["hq", "alpha", "bravo", "charlie"], { ip: {} });
  const first = await listen(alpha, { standby: ["all"] }, false);
  const id = await command(hq, "twice");
  await time.runUntil(() => texts(first).length > 0);
  lan.partition([hq]);
  for (const station of [alpha, bravo, charlie]) station.wipe();
  await (await listen(bravo)).call("migrate", { listener: "scout", to: "charlie" });
  const second = await listen(charlie);
  bravo.powerOff();
  await time.runFor(MINUTE);
  lan.mend();
  await hq.settled(id, HOUR);
  expect(second.heard("event")).toMatchObject([{ id, redelivered: true }]);
});

test("events reach a new listener at a station that was wiped after a hand-off had come", async () => {
  const { hq, alpha, bravo, time } = net();
  const first = await listen(alpha);
  await hq.settled(await command(hq, "before"));
  await first.call("migrate", { listener: "scout", to: "bravo" });
  const id = await command(hq, "waiting");
  await time.runFor(MINUTE);
  bravo.wipe();
  const second = await listen(bravo);
  await hq.settled(id, HOUR);
  await hq.settled(await command(hq, "after"), HOUR);
  expect(second.heard("event")).toMatchObject([{ id, redelivered: true }, { redelivered: false }]);
});
