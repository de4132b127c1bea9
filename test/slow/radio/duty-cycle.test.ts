import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SECOND } from "../../../src/sim/index.js";
import { fakeModem } from "../../rigs/drivers/links.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { hex } from "../../rigs/protocol/hex.js";
import { until } from "../../rigs/system/waiting.js";

const dutyCycle = { percent: 1 };
const BUDGET_MS = 36 * SECOND;

test("a renamed link keeps the airtime that it has used, and a KISS modem is told its tail", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  const modem = await fakeModem();
  const link = (hq.links.vhf = { profile: "kiss", tcp: modem.address, dutyCycle });
  await hq.start();
  const client = await hq.connect({ admin: true });
  const state = async () => (await client.info()).links[0]!;
  await until(async () => (await state()).counters.framesSent > 0);
  await hq.output(["emcon", "on"]);
  const { airtimeLeftMs } = await state();
  expect(airtimeLeftMs).toBeLessThan(BUDGET_MS);
  expect(hex(modem.received())).toContain("c0040ac0");

  writeFileSync(join(hq.home, "wilco.yaml"), JSON.stringify({ links: { radio: link } }));
  await client.reload();
  await until(async () => (await state()).up);
  expect(await state()).toMatchObject({ name: "radio", airtimeLeftMs });
});
