import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";
import { go, open, openAt, press, see, useBrowser } from "./browsing.js";

useBrowser();

test("a profile is edited, checked, saved and tested", async () => {
  const { hq, client, page } = await open();
  await go(page, "Radio");
  const mtu = page.getByLabel("mtu", { exact: true });
  await mtu.fill("5");
  await see(page, /mtu is 5\. It must be from 64/);
  expect(await mtu.getAttribute("aria-invalid")).toBe("true");
  await mtu.fill("900");
  await mtu.press("Enter");
  await see(page, "Link lan is saved");
  expect(JSON.parse(readFileSync(join(hq.home, "wilco.yaml"), "utf8")).links.lan.mtu).toBe(900);
  await until(async () => (await client.info()).links[0]?.mtu === 900);
  await press(page, "Test link");
  await see(page, "Lost on the way to alpha");
});

test("a neighbour that has stopped answering has no measured loss", async () => {
  const { alpha, client, page } = await open();
  await client.ping("alpha");
  await go(page, "Links");
  await see(page.locator(".loss"), "now 0%");
  await see(page, "1 answering");
  await alpha.stop("SIGKILL");
  await client.send({ to: "alpha", topic: "orders", body: "" });
  await see(page, "0 answering, 1 not answering");
  await see(page.locator(".loss"), "not measured");
  await go(page, "Net");
  await see(page.getByRole("row", { name: "alpha" }), "loss not measured");
  expect(await page.getByText("Reachable").count()).toBe(0);
});

test("a misspelt setting is named and kept, the ports are offered, and a link can be removed", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  hq.links.lan = { profile: "udp", listen: (await freeUdpAddresses(1))[0] };
  await hq.start();
  Object.assign(hq.links.lan, { mtuu: 900 });
  hq.writeConfig();
  const written = () => readFileSync(join(hq.home, "wilco.yaml"), "utf8");
  const before = written();
  const { client, page } = await openAt(hq);
  await go(page, "Radio");
  await see(page, /Did you mean "?mtu/);
  await page.getByLabel("mtu", { exact: true }).fill("900");
  await press(page, "Save");
  await page.locator("[aria-invalid]:focus").waitFor();
  expect(written()).toBe(before);
  await page.getByLabel("mtuu").fill("");
  await press(page, "Save");
  await see(page, "Link lan is saved");
  expect(written()).not.toContain("mtuu");

  await press(page, "Remove this link…");
  await press(page, "Remove it");
  await see(page, "Link lan is removed.");
  expect([(await client.info()).links, written().includes("lan")]).toEqual([[], false]);

  const path = "/dev/serial/by-id/usb-radio";
  await page.route("**/api/serialPorts", (route) => route.fulfill({ json: { ports: [{ path, console: false }] } }));
  await page.reload();
  await page.getByLabel("Profile").selectOption("kiss");
  await press(page, path);
  expect(await page.getByLabel("device", { exact: true }).inputValue()).toBe(path);
});
