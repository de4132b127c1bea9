import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../../src/sim/index.js";
import { expectPass, MEDIA, netOf, spread, versionsOf } from "../../rigs/sim/members.js";

const REKEY = { rekey: true };

describe.each(MEDIA)("on the %s", (on) => {
  // After four, the generation in the hop header is the same again.
  test.each([2, 4])("a station that was off for %i rekeys rejoins by itself", async (rekeys) => {
    const { hq, alpha, bravo, time, amend } = await netOf(["hq", "alpha", "bravo"], { on });
    const [atHq, atBravo] = [hq.consume(), bravo.consume()];
    bravo.powerOff();
    const ids = [];
    for (let turn = 0; turn < rekeys; turn++) {
      ids.push(await hq.send(bravo, `order ${turn}`));
      await amend(hq, REKEY);
      await spread(hq, alpha);
    }
    await time.runFor(HOUR);

    bravo.powerOn();
    await expectPass(bravo, await bravo.send(hq, "back on net"));
    for (const id of ids) await expectPass(hq, id);
    expect(atBravo.consumed()).toEqual(ids.map((_, turn) => `order ${turn}`));
    expect(atHq.consumed()).toEqual(["back on net"]);
  });

  test("a station that was out of range for two rekeys rejoins with nothing to send", async () => {
    const { hq, alpha, bravo, medium, time, amend } = await netOf(["hq", "alpha", "bravo"], { on });
    medium.partition([bravo]);
    for (const amendment of [REKEY, REKEY]) await amend(hq, amendment);
    await time.runFor(2 * HOUR);
    expect(versionsOf(alpha, bravo)).toEqual([3, 1]);
    medium.mend();
    await spread(hq, bravo);
  });

  test("an update crosses relays, and the roster shows who lacks it", async () => {
    const { corps, division, brigade, battalion, time, amend } = await netOf(
      ["corps", "division", "brigade", "battalion"],
      { on, chain: true },
    );
    const lacking = async () => {
      const { version, stations } = await corps.call("roster", {});
      return stations.filter((station) => station.version !== version).map(({ name }) => name);
    };
    battalion.powerOff();
    await amend(corps, REKEY);
    await spread(corps, division, brigade);
    await time.runFor(5 * MINUTE);
    expect(await lacking()).toEqual(["battalion"]);

    battalion.powerOn();
    await spread(corps, battalion);
    await time.runFor(5 * MINUTE);
    expect(await lacking()).toEqual([]);
  });
});

test("the largest update reaches a neighbour, and a larger one is refused", async () => {
  const { hq, alpha, amend } = await netOf(["hq", "alpha"], { on: "lan" });
  const names = Array.from({ length: 401 }, (_, at) => `unit-${at}`.padEnd(32, "x"));
  await expect(async () => amend(hq, { add: names })).rejects.toThrow("400 stations");
  await amend(hq, { add: names.slice(1) });
  await spread(hq, alpha);
});
