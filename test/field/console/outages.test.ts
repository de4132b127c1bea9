import { expect, test } from "vitest";
import { startConsole } from "../../rigs/gateways/console.js";
import { flipByte, spoilBeyondRecovery } from "../../rigs/gateways/store-file.js";
import { go, open, press, see, useBrowser, visit } from "./browsing.js";

useBrowser();

test("a recovered store is reported, and silence can be ordered while a store fails", async () => {
  const { hq, page } = await open();
  await hq.stop();
  flipByte(hq, "v", 0);
  await hq.start();
  await see(page, "The store was damaged and has been recovered");
  await spoilBeyondRecovery(hq);
  await page.reload();
  await see(page, "The gateway is out of reach");
  await press(page, "EMCON: unknown");
  await press(page, "Go silent");
  await see(page, "This station is now silent.");
});

test("the page says what is out of reach, and recovers", async () => {
  const { hq, served, page } = await open();
  await see(page, "EMCON: off");
  expect(page.url()).not.toContain(served.token);
  await hq.stop("SIGKILL");
  await see(page, "The gateway is out of reach");
  await see(page, "EMCON: unknown");
  await go(page, "Radio");
  await page.reload();
  await see(page, "The gateway is out of reach");
  served.running.child.kill("SIGKILL");
  await see(page, "The console is out of reach");
  await startConsole(hq, [], served.port);
  await hq.start();
  await see(page, "EMCON: off");
  await page.getByLabel("mtu", { exact: true }).waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("a lifted silence and a cancel fail while the gateway hangs, and do not act when it wakes", async () => {
  const { hq, served, client, page } = await open();
  await client.emcon({ on: true });
  const { id } = await client.send({ to: "alpha", topic: "orders", subject: "Move", body: "" });
  const other = await visit(served.link);
  await press(other, "Details Move");
  await press(other, "Cancel message…");
  await press(page, "EMCON: on");
  hq.signal("SIGSTOP");
  await Promise.all([press(page, "Lift silence"), press(other, "Cancel it")]);
  for (const each of [page, other]) await see(each, "Nothing was done, and nothing is kept for later.");
  hq.signal("SIGCONT");
  await press(page, "Back");
  await page.getByText("out of reach").waitFor({ state: "hidden" });
  await see(page, "EMCON: on");
  expect((await client.info()).emcon).toBe(true);
  expect((await client.status(id)).recipients).toMatchObject([{ status: "pending" }]);
});
