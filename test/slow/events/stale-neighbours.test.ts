import { expect, test } from "vitest";
import { bodyOf, HOUR, MINUTE, simulate } from "../../../src/sim/index.js";

async function movedUnderEmcon(on: "air" | "lan") {
  const sim = simulate(["scout", "relay", "hq"], on === "lan" ? { ip: {} } : {});
  const { scout, relay, time } = sim;
  await time.runFor(2 * MINUTE);
  await scout.call("emcon", { on: true, announce: true });
  await time.runFor(MINUTE);
  sim[on].place(scout, [relay]);
  await time.runFor(2 * HOUR);
  await scout.call("emcon", { on: false });
  await time.runFor(2 * MINUTE);
  return sim;
}

test.each(["air", "lan"] as const)(
  "on the %s, a station that moved under EMCON is relayed to those who last heard it fall silent",
  async (on) => {
    const { scout, hq, time } = await movedUnderEmcon(on);
    const plotter = hq.connect();
    await plotter.call("listen", { listener: "plotter", types: ["position"] });

    await scout.call("emit", { source: "scout", type: "position", body: bodyOf("at the bridge") });
    await time.runFor(MINUTE);
    expect(plotter.heard("event").map(({ source }) => source)).toEqual(["scout"]);
  },
);

test("multicast crosses from a radio to a station that has left it for the network", async () => {
  const { scout, relay, hq, air, lan, time } = simulate(["scout", "relay", "hq"], { radio: {}, ip: {} });
  lan.setRange([[relay, hq]]);
  const plotter = hq.connect();
  await plotter.call("listen", { listener: "plotter", types: ["position"] });
  await time.runFor(2 * MINUTE);
  air.place(hq, []);
  await time.runFor(HOUR);

  await scout.call("emit", { source: "scout", type: "position", body: bodyOf("at the bridge") });
  await time.runFor(MINUTE);
  expect(plotter.heard("event").map(({ source }) => source)).toEqual(["scout"]);
});

test.each(["air", "lan"] as const)(
  "on the %s, a message goes by a relay to a station that moved under EMCON",
  async (on) => {
    const { scout, hq } = await movedUnderEmcon(on);
    scout.consume();
    const { recipients } = await hq.settled(await hq.send(scout, "report"), 10 * MINUTE);
    expect(recipients).toMatchObject([{ status: "pass" }]);
  },
);
