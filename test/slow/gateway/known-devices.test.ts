import { expect, test } from "vitest";
import { FakeSisServer, serve } from "../../rigs/drivers/fake-sis-server.js";
import { fakeModem } from "../../rigs/drivers/links.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

test("after a restart under EMCON, only a server that had answered before is bound", async () => {
  const { hq } = await createStations(["hq"]);
  const { tcp } = await serve(new FakeSisServer());
  const transparentRadio = await fakeModem();
  hq.links.hf = { profile: "stanag5066", tcp };
  await hq.start();
  const client = await hq.connect();
  const links = async () => (await client.info()).links;
  await until(async () => (await links())[0]!.up);
  await hq.output(["emcon", "on"]);

  hq.links.wrong = { profile: "stanag5066", tcp: transparentRadio.address };
  await hq.killAndRestart();
  await until(async () => (await links())[1]?.fault === "emcon");
  expect(await links()).toMatchObject([{ up: true, emcon: true }, { up: false }]);
  expect(transparentRadio.received()).toHaveLength(0);
});
