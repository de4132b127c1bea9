import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { MINUTE, simulate } from "../../../src/sim/index.js";

test("an amendment gives an update that a box accepts, and fills for new and replaced boxes", async () => {
  const { hq, unit, world, air } = simulate(["hq", "unit"]);
  const { update, fills } = world.amend({ add: ["scout"], replace: ["unit"] });
  expect(world.authority.roster.version).toBe(2);
  await hq.call("apply", { update });
  unit.powerOff();
  for (const [name, fill] of fills) {
    const box = world.add(name, fill);
    expect([...box.links]).toEqual([["air", air]]);
    box.powerOn();
    box.consume();
  }
  expect(world.station("unit")).not.toBe(unit);
  const { recipients } = await hq.settled(await hq.send("all", "report in"));
  expect(recipients.map(({ status }) => status)).toEqual(["pass", "pass"]);
});

test("a box that moves to another channel is heard there alone, and can come back", async () => {
  const { hq, unit, world, air, time } = simulate(["hq", "unit"]);
  const spare = world.addRadio("spare", [], resolveSettings("kiss", { bitRate: 1200 }), {});
  const clerk = hq.consume();
  unit.move("air", spare);
  const id = await unit.send(hq, "moved");
  await time.runFor(5 * MINUTE);
  expect(spare.total().frames).toBeGreaterThan(0);
  expect((await unit.call("info", {})).links).toMatchObject([{ name: "air", bitRate: 1200 }]);
  expect(clerk.consumed()).toEqual([]);
  unit.move("air", air);
  await unit.settled(id);
  expect(clerk.consumed()).toEqual(["moved"]);
});

test("placing a box changes whom it hears, and no other pair", () => {
  const { air } = simulate(["a", "b", "c"]);
  air.place("a", ["b"]);
  expect([air.reaches("b", "a"), air.reaches("a", "c"), air.reaches("c", "b")]).toEqual([true, false, true]);
});

test("a simulated station refuses the calls that need wilco.yaml", async () => {
  const { hq } = simulate(["hq", "alpha"]);
  await expect(hq.call("profiles", {})).rejects.toMatchObject({ code: "bad_config" });
  await expect(hq.call("linkSettings", { link: "vhf" })).rejects.toMatchObject({ code: "bad_config" });
});
