import { expect, test } from "vitest";
import { controlAgent, hostAgents } from "../../../src/client/index.js";
import { NAME, setUp } from "../../rigs/agents/hosts.js";
import { until } from "../../rigs/system/waiting.js";

const ENDED = { obeyed: false, unanswered: "cancelled", note: "the listener that it was for has ended" };

test.each(["hq", "alpha"])("commands for an ended agent do not reach the next one at %s", async (place) => {
  const { hq, host, alphaHost, control, show } = await setUp();
  await alphaHost.start("scout", "one");
  expect(await control.stop()).toEqual({ obeyed: true });
  await until(() =>
    hq.locate(NAME).then(
      () => false,
      () => true,
    ),
  );
  const late = control.command("command.count");
  const plain = await hq.emit({ source: "ops", to: NAME, type: "command.control", body: { action: "stop" } });
  await (place === "hq" ? host : alphaHost).start("scout", "one");
  expect(await late).toEqual(ENDED);
  expect((await hq.settled(plain.id)).recipients).toMatchObject([{ cause: "cancelled" }]);
  expect(await show()).toEqual({ station: place, params: {}, memory: {} });
});

test("a command that waits for a host reaches the recovered agent, and not one that is started again", async () => {
  const { hq, alpha, kinds, host, alphaHost, control, show } = await setUp();
  await host.start("scout", "one", { itinerary: ["alpha"] });
  await until(async () => (await show()).station === "alpha");
  await alphaHost.start("scout", "two");
  const other = controlAgent(hq, "scout/two");
  await other.resume();
  await alphaHost.close();
  const answers = [control.command("command.count"), other.stop()];
  await until(async () => (await alpha.inbox()).messages.length === 2);
  const next = await hostAgents(alpha, kinds);
  await next.recover(NAME);
  await next.start("scout", "two");
  expect(await Promise.all(answers)).toEqual([{ obeyed: true }, ENDED]);
  expect(await other.resume()).toEqual({ obeyed: true });
});

test("a command that expires says so, and is no refusal", async () => {
  const { net, hq, host } = await setUp();
  await host.start("scout", "one");
  await host.close();
  expect(await controlAgent(hq, NAME, { ttlMs: 50 }).stop()).toMatchObject({ obeyed: false, unanswered: "expired" });
  expect(await net.hq.wilco(["agents", "stop", NAME, "--ttl", "50ms"])).toMatchObject({
    code: 1,
    stderr: 'scout/one did not answer "stop": it expired before the agent answered\n',
  });
});

test("an agent is replaced at its standby", async () => {
  const { host, alphaHost, show } = await setUp();
  await alphaHost.start("scout", "one", { standby: "hq" });
  await show();
  await alphaHost.close();
  await host.start("scout", "one", { takeover: true });
  expect(await show()).toMatchObject({ station: "hq" });
});
