import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { hostAgents, type AgentKind } from "../../../src/client/index.js";
import { startConsole } from "../../rigs/gateways/console.js";
import { flipByte, spoilBeyondRecovery } from "../../rigs/gateways/store-file.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { launchChromium } from "../../rigs/system/browser.js";
import { WILCO } from "../../rigs/system/paths.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

let browser: Browser;

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** The test fails if the page throws, breaks its policy or asks another site for anything. */
async function visit(link: string, viewport = { width: 1280, height: 800 }): Promise<Page> {
  const page = await browser.newPage({ viewport });
  const faults: string[] = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => !request.url().startsWith(new URL(link).origin) && faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(link);
  return page;
}

async function open() {
  const net = await startNet(["hq", "alpha"]);
  const served = await startConsole(net.hq);
  await served.attached();
  return { ...net, served, client: await net.hq.connect(), page: await visit(served.link) };
}

const press = (page: Pick<Page, "getByRole">, name: string | RegExp) =>
  page.getByRole("button", { name, exact: true }).click();
const go = (page: Page, name: string) => page.getByRole("link", { name }).click();
const see = (page: Pick<Page, "getByText">, text: string | RegExp) => page.getByText(text).first().waitFor();

test("a failed message is corrected, resent and passes, and another is cancelled", async () => {
  const { alpha, client, page } = await open();
  const messages = (await alpha.connect()).consume("orders")[Symbol.asyncIterator]();
  const { id } = await client.send({ to: "alpha", topic: "orders", subject: "Move to RV", body: "NK 12" });
  await (await messages.next()).value.fail("no such grid");
  await see(page.getByRole("row", { name: "Move to RV" }), "no such grid");
  await press(page, "Resend… Move to RV");
  await page.getByLabel("Corrected body").click();
  await page.keyboard.type('{"grid": ');

  // A live update in mid-sentence takes neither the focus nor the text.
  const spare = await client.send({ to: "alpha", topic: "unread", subject: "Spare", body: "" });
  await see(page, "Spare");
  await page.keyboard.type("1.10}");
  await page.getByLabel("It arrives as").selectOption("json");
  await press(page, "Resend");
  const { value: again } = await messages.next();
  expect([again.id, again.format, Buffer.from(again.bytes).toString()]).toEqual([id, "json", '{"grid": 1.10}']);
  await again.pass();
  await see(page.getByRole("row", { name: "Move to RV" }), "Passed");

  await press(page, "Details Spare");
  await press(page, "Cancel message…");
  await press(page, "Cancel it");
  expect((await client.settled(spare.id)).recipients).toMatchObject([{ cause: "cancelled" }]);
  await press(page, "Failed");
  await see(page.getByRole("table"), "Spare");
  expect(await page.locator("tbody tr").count()).toBe(1);
});

test("markup and direction marks in a subject, topic and reason show as text", async () => {
  const { client, page } = await open();
  const markup = '<img src="x"><b>bold</b>';
  await client.send({ to: "hq", topic: markup, subject: `${markup}\u202eevil`, body: "" });
  const { value: message } = await client.consume(markup)[Symbol.asyncIterator]().next();
  await message.fail("<i>no</i>");
  for (const view of ["Inbox", "Outbox"]) {
    await go(page, view);
    await page.getByRole("heading", { name: view }).waitFor({ state: "attached" });
    await see(page, "<i>no</i>");
    expect(await page.locator("tbody th").innerText()).toContain(`${markup}\\u202eevil`);
    expect(await page.locator("tbody :is(img, b, i)").count()).toBe(0);
  }
  await press(page, /^Resend…/);
  expect(await page.getByRole("dialog").getByRole("heading").innerText()).toBe(`${markup}\\u202eevil`);
});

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

test("an agent is paused and resumed, and looking asks nothing of the net", async () => {
  const { alpha, client, page } = await open();
  const remote = await alpha.connect();
  const rollCalls = client.listen("counter", { types: ["roll-call", "marker"] });
  await rollCalls.ready;
  const patrol: AgentKind = {
    name: "patrol",
    async task(agent) {
      for (;;) await agent.sleep(500);
    },
  };
  const host = await hostAgents(remote, [patrol]);
  onTestFinished(() => host.close());
  await host.start("patrol", "north", { itinerary: ["alpha", "hq"] });
  await go(page, "Agents");
  const card = page.getByRole("region", { name: "patrol/north" });
  await see(card, "not yet reached");
  await press(card, "Pause");
  await see(card, "Pause: obeyed");
  await see(card.locator("[aria-current]"), "paused");
  await press(card, "Resume");
  await see(card.locator("[aria-current]"), "running");

  await host.close();
  await see(card, "Unconfirmed");

  const heard = rollCalls[Symbol.asyncIterator]();
  await client.emit({ source: "test", type: "marker", body: {}, stations: [] });
  expect((await heard.next()).value.type).toBe("marker");
});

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

test("the page says what is out of reach, recovers, and asks for a token that it lacks", async () => {
  const { hq, served, page } = await open();
  await see(page, "EMCON: off");
  expect(page.url()).not.toContain(served.token);
  await hq.stop("SIGKILL");
  await see(page, "The gateway is out of reach");
  await see(page, "EMCON: unknown");
  served.running.child.kill("SIGKILL");
  await see(page, "The console is out of reach");
  await startConsole(hq, [], served.port);
  await hq.start();
  await see(page, "EMCON: off");

  await press(page, "Sign out");
  await page.getByLabel("Token or link").fill("wrong");
  await press(page, "Sign in");
  await see(page, "That is not the token");
  await page.getByLabel("Token or link").fill(served.link);
  await press(page, "Sign in");
  await see(page, "EMCON: off");
});

test("the demo fills every view, fits a phone, takes a link test's advice, and cleans up at Ctrl-C", async () => {
  const scratch = tempDir();
  const env = { ...process.env, TMPDIR: scratch };
  const demo = spawn(process.execPath, [WILCO, "demo", "--console"], { env, detached: true });
  const ended = once(demo, "close");
  onTestFinished(() => void (demo.exitCode ?? process.kill(-demo.pid!, "SIGKILL")));
  let said = "";
  for (const stream of [demo.stdout, demo.stderr]) stream.on("data", (bytes) => (said += bytes));
  await until(() => said.includes("Ctrl-C") || demo.exitCode !== null);
  expect(said).toContain("Ctrl-C");
  const page = await visit(/http:\S+/.exec(said)![0], { width: 390, height: 844 });
  const sights = {
    Outbox: "no such table: vehicles",
    Inbox: "Bridge is out",
    Links: /peak \d/,
    Net: "through bravo",
    Agents: "patrol/south",
    Radio: "Link test",
  };
  for (const [view, text] of Object.entries(sights)) {
    await go(page, view);
    await see(page, text);
    expect(await page.locator("html").evaluate((html) => html.scrollWidth), view).toBe(390);
  }

  await page.getByLabel("bitRate", { exact: true }).fill("19200");
  await page.getByLabel("baud", { exact: true }).fill("115200");
  await press(page, "Save");
  await see(page, "Link vhf is saved");
  await page.getByLabel("Length").selectOption("15 s");
  const advice = page.getByRole("button", { name: /^Set bitRate to/ });
  // On this lossy channel a short test may not measure the rate.
  while ((await advice.count()) === 0) {
    await press(page, "Test link");
    await page.getByRole("button", { name: "Test link" }).waitFor();
  }
  await advice.click();
  expect(Number(await page.getByLabel("bitRate", { exact: true }).inputValue())).toBeLessThan(19200);

  // A terminal signals the whole group.
  process.kill(-demo.pid!, "SIGINT");
  expect([(await ended)[0], readdirSync(scratch)]).toEqual([0, []]);
  expect(() => process.kill(-demo.pid!, 0)).toThrow();
});
