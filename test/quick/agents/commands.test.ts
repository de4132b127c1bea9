import { expect, test } from "vitest";
import { Board } from "../../../src/cli/agents/board.js";
import { type AgentReport } from "../../../src/client/index.js";
import { wilco } from "../../rigs/gateways/gateways.js";

test.each(["stop", "pause", "suspend", "resume", "vocal", "retask"])("agents %s has an example", async (name) => {
  expect((await wilco(["agents", name, "--help"])).stdout).toContain(`Example:\n  wilco agents ${name} `);
});

test("the table keeps one row an agent, puts the ended last and fits the screen", () => {
  const board = new Board();
  const base = { station: "hq", type: "agent.started", itinerary: ["hq", "alpha"], stop: 0, vocal: true };
  const take = (agent: string, state: AgentReport["state"]) => board.take({ ...base, agent, state });
  take("a", "running");
  take("b\n", "paused");
  take("c", "running");
  take("a", "failed");
  expect(board.lines(4).map((line) => line.split(/ +/, 2).join(" "))).toEqual([
    "AGENT STATE",
    "b\\n paused",
    "c running",
    "a failed",
  ]);
  expect(board.lines(3)).toEqual([expect.any(String), expect.stringContaining("paused"), "and 2 more"]);
});
