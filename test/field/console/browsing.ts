import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startConsole } from "../../rigs/gateways/console.js";
import { startNet, type Station } from "../../rigs/gateways/gateways.js";
import { launchChromium } from "../../rigs/system/browser.js";

let browser: Browser;

/** The tests of a file share one browser. */
export function useBrowser(): void {
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
}

/** The test fails if the page throws, breaks its policy or asks another site for anything. */
export async function visit(link: string, viewport = { width: 1280, height: 800 }): Promise<Page> {
  const context = await browser.newContext({ viewport, ignoreHTTPSErrors: true });
  const page = await context.newPage();
  const faults: string[] = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => !request.url().startsWith(new URL(link).origin) && faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(link);
  return page;
}

/** The console of a running station. */
export async function openAt(station: Station) {
  const served = await startConsole(station);
  await served.attached();
  return { served, client: await station.connect({ admin: true }), page: await visit(served.link) };
}

export async function open() {
  const net = await startNet(["hq", "alpha"]);
  return { ...net, ...(await openAt(net.hq)) };
}

export const press = (page: Pick<Page, "getByRole">, name: string | RegExp) =>
  page.getByRole("button", { name, exact: true }).click();
export const go = (page: Page, name: string) => page.getByRole("link", { name }).click();
export const see = (page: Pick<Page, "getByText">, text: string | RegExp) => page.getByText(text).first().waitFor();
