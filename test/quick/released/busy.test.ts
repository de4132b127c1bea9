import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bodyOf, HOUR, MINUTE, simulate, TOPIC } from "../../../src/sim/index.js";
import { BUSY_NET, MAP } from "../../rigs/released/story.js";
import { expectPass } from "../../rigs/sim/members.js";
import { auditOf } from "../../rigs/sim/routine.js";
import { listen, texts } from "../../rigs/sim/scout.js";

function upgraded() {
  const fixture = gunzipSync(readFileSync(new URL("../../rigs/released/busy-0.3.0.json.gz", import.meta.url)));
  const { stores, ids } = JSON.parse(fixture.toString());
  // The stores were written with seed 1. The keys must be the same, and the runs must be new.
  const sim = simulate(BUSY_NET.names, { seed: 2, keySeed: 1 });
  const { hq, alpha, bravo, charlie, air } = sim;
  const stations = [hq, alpha, bravo, charlie];
  air.setRange(BUSY_NET.range);
  air.cut();
  for (const [at, station] of stations.entries()) {
    const records = (stores[at] as string[][]).map(([key, value]) => [key, Buffer.from(value, "base64")] as const);
    station.restore({ number: 0, contents: new Map(records) });
  }
  return { ...sim, stations, ids };
}

test("a listener that 0.3.0 left can be given a standby, and one in mid-move can be taken back", async () => {
  const { hq, alpha, bravo, air, time } = upgraded();
  bravo.powerOff();
  air.mend();
  const runner = await listen(alpha, { listener: "runner", takeover: true });
  expect(runner.answer).toMatchObject({ state: '{"laps":3}' });
  await expect(listen(hq, { takeover: true })).rejects.toMatchObject({ code: "forbidden" });
  const old = await listen(alpha, { standby: ["hq"] });
  await time.runFor(HOUR);
  await listen(hq, { takeover: true });
  await time.runFor(HOUR);
  expect([old.heard("superseded"), runner.heard("superseded")]).toEqual([[{ listener: "scout", station: "hq" }], []]);
});

test("work that 0.3.0 left in every state settles after the upgrade, once and in order", async () => {
  const { hq, alpha, bravo, air, time, stations, ids } = upgraded();
  expect((await hq.call("info", {})).queues.relayed).toBe(0);
  expect(stations.flatMap(auditOf)).toEqual([]);
  air.mend();

  const consumers = stations.map((station) =>
    [undefined, "reports", "news", "maps"].map((topic) => station.consume({ topic })),
  );
  const scout = await listen(alpha);
  const host = bravo.connect();
  await host.call("host", { prefix: "runner" });
  await hq.call("resend", { id: ids.rejected, body: bodyOf("right") });
  await time.runUntil(() => host.heard("arriving").length > 0);
  const runner = await listen(bravo, { listener: "runner" });
  expect(runner.answer).toMatchObject({ state: '{"laps":3}' });
  for (const [name, id] of Object.entries<string>(ids))
    if (name !== "cancelled") await expectPass(name === "relayed" ? alpha : hq, id, HOUR);
  expect(await hq.statusOf(ids.cancelled)).toMatchObject({ status: "fail", cause: "cancelled" });
  expect(await hq.call("replay", { topic: TOPIC, to: ["charlie"], anyRecipient: true })).toEqual({ count: 1 });
  await time.runFor(30 * MINUTE);

  const [, atAlpha, atBravo, atCharlie] = consumers.map((each) => each.slice(0, 3).map((one) => one.consumed()));
  expect(atAlpha).toEqual([["right", "behind the wrong one"], ["not yet consumed"], ["sealed for all"]]);
  expect(atBravo[0].filter((text) => text !== "by way of hq")).toEqual(["sealed in custody", "queued"]);
  expect(atBravo).toEqual([expect.toSatisfy((all) => all.length === 3), ["sealed for two"], ["sealed for all"]]);
  expect(atCharlie).toEqual([["standing order"], ["sealed for two"], ["sealed for all"]]);
  expect(consumers[1][3].applied.map(({ body }) => MAP.equals(body.bytes))).toEqual([true]);
  expect([texts(scout), texts(runner)]).toEqual([["in hand"], ["follows the move"]]);
  for (const station of stations) {
    expect((await station.call("inbox", {})).messages).toEqual([]);
    expect((await station.call("info", {})).queues).toMatchObject({ relayed: 0 });
  }
  expect(stations.flatMap(auditOf)).toEqual([]);
});
