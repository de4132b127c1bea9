import { expect, test } from "vitest";
import { NAME, setUp } from "../../rigs/agents/hosts.js";
import { until } from "../../rigs/system/waiting.js";

test("an agent follows its itinerary, reports each step and starts a child", async () => {
  const { host, reports } = await setUp({
    async task(agent) {
      if (agent.parent) return;
      await agent.checkpoint("looked");
      if (agent.station === "alpha") await agent.spawn("scout", "child");
    },
  });
  await host.start("scout", "one", { itinerary: ["hq", "alpha", "hq"] });
  await until(() => reports.filter(({ state }) => state === "finished").length === 2);
  const at = (place: string) =>
    reports
      .filter(({ agent, station }) => agent === NAME && station === place)
      .map(({ type, stop }) => `${type.slice(6)} ${stop}`);
  expect(at("hq")).toEqual(["started 0", "checkpoint 0", "departed 1", "arrived 2", "checkpoint 2", "finished 2"]);
  expect(at("alpha")).toEqual(["arrived 1", "checkpoint 1", "departed 2"]);
  expect(reports.find(({ agent }) => agent === "scout/child")).toMatchObject({ parent: NAME, itinerary: ["alpha"] });
});
