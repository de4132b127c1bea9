import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

test("a message is sent, waits, is received and shows as passed", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  expect(await hq.output(["ping", "alpha", "--timeout", "1m"])).toMatch(/^alpha answered in \d/);
  const id = await hq.output(["send", "alpha", "--subject", "Route RED"], "Bridge is out\n");
  await until(async () => (await hq.output(["status", id])).includes("has reached alpha"));
  expect(await alpha.output(["inbox"])).toMatch(/hq +messages .* waiting +Route RED$/);

  expect(await alpha.output(["receive", "--count", "1"])).toBe(`From hq (${id}): Route RED\n  Bridge is out`);
  await until(async () => (await hq.output(["outbox"])).endsWith("Route RED\n  Passed by alpha."));
  expect(JSON.parse(await hq.output(["outbox", "--json"])).messages).toMatchObject([{ id }]);
  expect(await alpha.output(["inbox"])).toBe("No message is waiting.");
  expect(await hq.output(["info"])).toMatch(/Link lan: up[^]*\nalpha +lan/);
});
