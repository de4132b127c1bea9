import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../../src/sim/index.js";
import { Eavesdropper } from "../../rigs/sim/eavesdropper.js";
import { beaconOf, forgeriesOf, orderOf, whole } from "../../rigs/sim/forgeries.js";
import { expectPass, MEDIA, netOf, spread, versionsOf } from "../../rigs/sim/members.js";
import { NAMES, REMOVAL, watchCounter } from "../../rigs/sim/removal.js";
import { Rogue } from "../../rigs/sim/rogue.js";

describe.each(MEDIA)("on the %s, a removed station", (on) => {
  test("reads nothing, not even what is sent to all", async () => {
    const { hq, alpha, bravo, charlie, lost, medium, time, amend } = await netOf(NAMES, { on });
    const clerks = [alpha, bravo, charlie, lost].map((station) => station.consume());
    const spy = new Eavesdropper(lost.fill, medium);
    await expectPass(hq, await hq.send("all", "old password"));

    await amend(hq, REMOVAL);
    await spread(hq, alpha, bravo, charlie);
    for (const to of ["all", "alpha"]) await expectPass(hq, await hq.send(to, "new password"));
    await lost.powerCycle();
    await time.runFor(10 * MINUTE);

    expect([spy.finds("old password"), spy.finds("new password"), spy.finds(hq.fill.netKey)]).toEqual([
      true,
      false,
      false,
    ]);
    expect(clerks[3].consumed()).toEqual(["old password"]);
    expect(versionsOf(lost)).toEqual([1]);
  });

  test("gets no message through, as itself or under another's number", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(NAMES, { on });
    const clerk = hq.consume();
    const rogue = new Rogue(lost, hq, medium);
    rogue.say(orderOf("while a member"));
    await time.runFor(MINUTE);
    await amend(hq, REMOVAL);
    await spread(hq, alpha);

    const order = orderOf("withdraw", 1);
    const items = [whole(rogue.seal([order])), ...forgeriesOf(order, alpha.fill.station, rogue)];
    for (const station of [rogue.number, alpha.fill.station]) {
      for (const item of items) rogue.transmit({ asked: [rogue.target], items: [item] }, station);
    }
    lost.powerOn();
    const id = await lost.send(hq, "surrender");
    await time.runFor(10 * MINUTE);

    expect(clerk.seen.map(({ text }) => text)).toEqual(["while a member"]);
    expect(await lost.statusOf(id)).toMatchObject({ status: "pending" });
  });

  test("cannot silence, reroute or lock out a member with its old key", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(NAMES, { on });
    const counter = watchCounter(medium, alpha);
    const rogue = new Rogue(lost, hq, medium);
    await amend(hq, REMOVAL);
    await spread(hq, alpha);
    await time.runFor(MINUTE);
    alpha.consume();

    const away = { station: alpha.fill.station, seq: 9, metric: 0, rosterVersion: 2, awaySeconds: 86_400 };
    const items = [{ kind: "silent" } as const, beaconOf(2, { through: 1, entries: [away] })];
    rogue.transmit({ remainingMs: 20 * MINUTE, items }, alpha.fill.station, counter() + 2n ** 30n);
    await time.runFor(SECOND);
    await expectPass(hq, await hq.send(alpha, "radio check"), MINUTE);
  });

  test("cannot open the offer that it draws by posing as an absentee", async () => {
    const { hq, alpha, lost, medium, time, amend } = await netOf(NAMES, { on });
    alpha.powerOff();
    const rogue = new Rogue(lost, hq, medium);
    await amend(hq, REMOVAL);
    await time.runFor(10 * MINUTE);
    const [spy, absentee] = [lost, alpha].map(({ fill }) => new Eavesdropper(fill, medium));

    rogue.transmit({ items: [beaconOf(1)] }, alpha.fill.station);
    await time.runFor(10 * MINUTE);
    expect([absentee.finds(hq.fill.netKey), spy.finds(hq.fill.netKey)]).toEqual([true, false]);
  });
});
