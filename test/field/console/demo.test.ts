import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { WILCO } from "../../rigs/system/paths.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";
import { go, press, see, useBrowser, visit } from "./browsing.js";

useBrowser();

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
