import { expect, test } from "vitest";
import { startConsole } from "../../rigs/gateways/console.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { openAt, press, see, useBrowser, visit } from "./browsing.js";

useBrowser();

test("the form is all that shows after a sign-out in another tab, and it says why a token is refused", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const { served, client, page } = await openAt(hq);
  await client.send({ to: "alpha", topic: "orders", subject: "Move", body: "" });
  await press(page, "Details Move");
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await press(tab, "Sign out");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  await page.getByLabel("Token or link").fill("wrong");
  expect(await page.getByText("Move").count()).toBe(0);
  await press(page, "Sign in");
  await see(page, "That is not the token");

  const link = await hq.output(["console", "--new-token", "--listen", String(served.port)]);
  await tab.goto(served.link);
  await see(tab, "That is not the token, or it has been replaced.");

  await hq.stop();
  await page.getByLabel("Token or link").fill(link);
  await press(page, "Sign in");
  await see(page, "The gateway is out of reach");
});

test("a browser signs in over TLS", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const { link } = await startConsole(hq, ["--tls"]);
  await see(await visit(link.replace("http:", "https:")), "EMCON: off");
});
