import { expect, onTestFinished, test } from "vitest";
import { hostAgents, type AgentKind } from "../../../src/client/index.js";
import { kissChannel } from "../../rigs/drivers/kiss-relay.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { start } from "../../rigs/system/processes.js";
import { go, open, openAt, press, see, useBrowser } from "./browsing.js";

useBrowser();

const patrol: AgentKind<{ looks?: number }> = {
  name: "patrol",
  checkParams({ looks = 0 }) {
    if (looks < 0) throw new Error("looks cannot be negative");
  },
  async task(agent) {
    for (;;) await agent.sleep(500);
  },
};

test("an agent is paused and resumed, and looking asks nothing of the net", async () => {
  const { alpha, client, page } = await open();
  const remote = await alpha.connect();
  const rollCalls = client.listen("counter", { types: ["roll-call", "marker"] });
  await rollCalls.ready;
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

test("over a lossy radio, a card shows the state that was obeyed", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const channel = await kissChannel(2, 0.25, 7);
  for (const [index, station] of [hq, alpha].entries()) {
    const { device } = channel.modems[index]!;
    station.links.vhf = { profile: "kiss", device, baud: 115200, bitRate: 19200, keyUpMs: 20, mtu: 250 };
  }
  await Promise.all([hq.start(), alpha.start()]);
  const host = await hostAgents(await alpha.connect(), [patrol]);
  onTestFinished(() => host.close());
  await host.start("patrol", "north");
  const { page } = await openAt(hq);
  await go(page, "Agents");
  const card = page.getByRole("region", { name: "patrol/north" });
  for (const [order, state] of Object.entries({ Pause: "Paused", Resume: "Running", Stop: "Stopped" })) {
    await press(card, new RegExp(`^${order}`));
    if (order === "Stop") await press(page, "Stop it");
    await see(card, `${order}: obeyed`);
    expect(await card.locator("header").innerText()).toContain(state);
  }
  expect(channel.framesLost).toBeGreaterThan(0);
});

test("a refusal stays in view, and an order waits through a restart of the gateway", async () => {
  const { hq, alpha, client, page } = await open();
  const host = await hostAgents(await alpha.connect(), [patrol]);
  onTestFinished(() => host.close());
  await host.start("patrol", "north");
  await go(page, "Agents");
  const card = page.getByRole("region", { name: "patrol/north" });
  await press(card, "Retask…");
  await page.getByLabel("Parameters").fill('{"looks": -1}');
  await press(page, "Send");
  await press(card, "Resume");
  await see(card, "Resume: obeyed");
  expect(await card.innerText()).toContain("Retask: refused: looks cannot be negative");
  await go(page, "Outbox");
  await see(page.getByRole("row", { name: "Retask patrol/north" }), "Refused");

  await go(page, "Agents");
  await client.emcon({ on: true });
  await press(page, "Call the roll");
  await see(page, "Nothing can go yet, because radio silence is ordered.");
  await press(card, "Pause");
  await see(card, /Pause: waiting for its answer.*EMCON/);
  await hq.stop("SIGKILL");
  await see(page, "The gateway is out of reach");
  await hq.start();
  await see(page, "EMCON: on");
  await see(card, "Pause: waiting for its answer");
  await client.emcon({ on: false });
  await see(card, "Pause: obeyed");
});

test("an agent whose host was killed gives no answer to the roll call", async () => {
  const { alpha, page } = await open();
  const script = `import { connect, hostAgents } from "./dist/src/client/index.js";
    const kind = { name: "doomed", task: (agent) => agent.sleep(3_600_000) };
    await (await hostAgents(await connect({ home: process.env.WILCO_HOME }), [kind])).start("doomed", "south");`;
  const doomed = start(process.execPath, ["--input-type=module", "--eval", script], {
    env: { WILCO_HOME: alpha.home },
  });
  const host = await hostAgents(await alpha.connect(), [patrol]);
  onTestFinished(() => host.close());
  await host.start("patrol", "north");
  await go(page, "Agents");
  const [north, south] = ["patrol/north", "doomed/south"].map((name) => page.getByRole("region", { name }));
  for (const card of [north!, south!]) await see(card.locator("header"), "Running");
  doomed.child.kill("SIGKILL");
  await doomed.exited;
  await press(page, "Call the roll");
  await see(north!, "Answered the roll call");
  await see(south!.locator("header"), "No answer");
  expect(await north!.locator("header").innerText()).toContain("Running");
});
