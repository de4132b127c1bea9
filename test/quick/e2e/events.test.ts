import { expect, test } from "vitest";
import { next } from "../../rigs/gateways/clients.js";
import { startNet } from "../../rigs/gateways/gateways.js";

test("a multicast reaches those who listen for its type or source, at the stations named", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [here, there] = [await hq.connect(), await alpha.connect()];
  const [near, far] = [here.listen("near", { sources: ["truck"] }), there.listen("far", { types: ["agent"] })];
  await Promise.all([near.ready, far.ready, here.ping("alpha", { timeoutMs: 30_000 })]);
  await here.emit({ source: "truck", type: "agent.started", body: "local", stations: [] });
  await here.emit({ source: "other", type: "agents", body: "for nobody" });
  await here.emit({ source: "truck", type: "agent.arrived", body: Uint8Array.of(1) });
  expect([(await next(near)).body, (await next(near)).body]).toEqual(["local", Buffer.of(1)]);
  expect(await next(far)).toMatchObject({ type: "agent.arrived", station: "hq", unicast: false, body: Buffer.of(1) });
});
