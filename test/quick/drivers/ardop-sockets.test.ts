import { expect, test } from "vitest";
import { FakeArdop, serveArdop } from "../../rigs/drivers/fake-ardop.js";
import { FakeRigctld } from "../../rigs/drivers/fake-rigctld.js";
import { linkFor, watch } from "../../rigs/drivers/links.js";
import { until } from "../../rigs/system/waiting.js";

async function keyedByRigctld(modem: FakeArdop) {
  const [tcp, rig] = await Promise.all([serveArdop(modem), FakeRigctld.start()]);
  return { rig, ...watch(linkFor("ardop", { tcp, callSign: "N0CALL", rig: { address: rig.address } })) };
}

test("a frame goes to the data port, rigctld keys the radio for it, and a modem that quits leaves it unkeyed", async () => {
  const modem = new FakeArdop();
  const { rig, link, until: state } = await keyedByRigctld(modem);
  await state(/up/);
  link.transmit([new Uint8Array(40)]);
  await until(() => rig.ptt === 1);
  expect(modem.transmitted).toEqual([47]);
  modem.quit();
  await state(/No modem answers/);
  await until(() => rig.ptt === 0);
});

test("under EMCON the modem's own order to key does not reach the radio", async () => {
  const modem = new FakeArdop();
  const { rig, link, until: state } = await keyedByRigctld(modem);
  await state(/up/);
  await link.silence(true);
  const unkeyings = () => rig.commands.filter((command) => command === "T 0").length;
  const before = unkeyings();
  modem.say("PTT TRUE");
  modem.say("PTT FALSE");
  await until(() => unkeyings() > before);
  expect(rig.commands).not.toContain("T 1");
});
