import { join } from "node:path";
import { expect, test } from "vitest";
import { kissChannel } from "../../rigs/drivers/kiss-relay.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";
import { go, open, openAt, press, see, useBrowser } from "./browsing.js";

useBrowser();

test("EMCON asks first, works by keyboard, and shows on every view", async () => {
  const { client, page } = await open();
  const silent = async () => (await client.info()).links[0]!.emcon;
  await page.getByRole("button", { name: "EMCON: off" }).press("Enter");
  await see(page, "Impose radio silence?");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  expect(await silent()).toBe(false);
  for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await until(silent);
  for (const view of ["Inbox", "Links", "Net", "Agents", "Radio", "Outbox"]) {
    await go(page, view);
    await see(page, "Radio silence: this station transmits nothing");
  }
  await press(page, "EMCON: on");
  await press(page, "Lift silence");
  await until(async () => !(await silent()));
});

test("the banner names a link that EMCON cannot silence", async () => {
  const { hq, page } = await open();
  hq.links.uhf = { profile: "sik", device: join(hq.home, "no-such-port") };
  hq.writeConfig();
  await hq.output(["reload"]);
  await press(page, "EMCON: off");
  await press(page, "Go silent");
  await see(page, /this station may still transmit. uhf is NOT silent.*Switch it off/);
  await go(page, "Links");
  await page.getByRole("region", { name: "Link uhf" }).getByText("Not silent").waitFor();
  await see(page, "EMCON: on, not silent");
  expect(await page.getByText(/is now silent|transmits nothing/).count()).toBe(0);
});

test("the banner says how far silence reaches, and can lift it, also with no links", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const { client, page } = await openAt(hq);
  await press(page, "EMCON: off");
  await press(page, "Go silent");
  await see(page, "Radio silence: this station transmits nothing");
  await press(page, "Lift all radio silence…");
  await press(page, "Lift silence");
  await see(page, "EMCON: off");

  await client.saveLink({ link: "lan", profile: "udp", settings: { listen: (await freeUdpAddresses(1))[0]! } });
  await go(page, "Links");
  await press(page, "Silence this link…");
  await press(page, "Go silent");
  await see(page, "Radio silence on lan only. A link that is added will transmit.");
  await see(page, "EMCON: partly");
});

test("a radio is not called silent while it announces, and a plain KISS modem is never proven so", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  const { modems } = await kissChannel(1, 0, 1);
  hq.links.vhf = { profile: "kiss", device: modems[0]!.device, bitRate: 1200, keyUpMs: 2000 };
  await hq.start();
  const { page } = await openAt(hq);
  await go(page, "Links");
  const badges = page.getByRole("region", { name: "Link vhf" }).locator("header");
  await see(badges, "Up");
  await press(page, "EMCON: off");
  await page.getByLabel("Tell the neighbours first").check();
  await press(page, "Go silent");
  await see(page, /this station may still transmit. vhf is not yet silent/);
  await see(badges, "Not proven silent");
  await see(page.locator(".banner"), "Radio silence is ordered. vhf is not proven silent");
  expect(await page.getByText(/is now silent|transmits nothing/).count()).toBe(0);
});
