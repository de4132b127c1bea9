import { join } from "node:path";
import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";

test("commands act as an application, and the client and `receive` say which one sent a message", async () => {
  const { hq } = await createStations(["hq"]);
  hq.settings.applications = { fires: { topics: ["fires"], events: ["fires/*"] }, map: { topics: ["map"] } };
  await hq.start();
  const fires = (...args: string[]) => hq.output([...args, "--application", "fires"]);
  const ids = [];
  for (const text of "1234") ids.push(await fires("send", "hq", "--topic", "fires", "--text", text));
  const receive = ["receive", "--topic", "fires", "--count", "1"];
  expect(await fires(...receive)).toContain(`From hq (${ids[0]}, by fires)`);
  expect(JSON.parse(await fires(...receive, "--json"))).toMatchObject({ application: "fires", body: "2" });
  expect(await fires(...receive, "--exec", 'echo "[$WILCO_FROM_APPLICATION]"')).toContain("[fires]");
  const client = await hq.connect({ socket: join(hq.home, "apps/fires/wilco.sock") });
  for await (const message of client.consume("fires")) {
    expect([message.application, message.body]).toEqual(["fires", "4"]);
    break;
  }

  await fires("emit", "ready", "--source", "fires/gun", "--replaces", "state", "--text", "yes");
  expect(await fires("listen", "--current", "--count", "1")).toContain("Event ready from fires/gun");
  expect(await fires("agents", "--for", "200ms")).toBe("");
  const agent = (await hq.connect({ application: "fires" })).listen("fires/agent", { unicastFrom: ["*"] });
  await agent.ready;
  const paused = fires("agents", "pause", "fires/agent");
  for await (const command of agent) {
    expect(command.source).toBe("fires/control");
    await command.pass();
    break;
  }
  expect(await paused).toContain("acknowledged");
  expect(await fires("journal")).toContain(ids[0]);
  expect(await hq.output(["journal", "--application", "map"])).not.toContain(ids[0]);
  expect(await hq.wilco([...receive, "--application", "map"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"map" may not consume "fires"'),
  });
});
