import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";

test("saveLink adds a link to the running gateway, on admin.sock only", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const [admin, plain] = [await hq.connect({ admin: true }), await hq.connect()];
  const change = { link: "lan", profile: "udp", settings: { listen: (await freeUdpAddresses(1))[0]! } };
  const calls = [plain.profiles(), plain.linkSettings("lan"), plain.checkLink(change), plain.saveLink(change)];
  await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject({ code: "admin_only" })));
  await expect(admin.linkSettings("lan")).rejects.toMatchObject({ code: "unknown_link" });
  expect(await admin.saveLink(change)).toEqual({ added: ["lan"], changed: [], removed: [] });
  expect((await admin.linkSettings("lan")).settings).toEqual(change.settings);
});
