import { expect, test } from "vitest";
import { Board } from "../../../src/cli/agents/board.js";
import { hostAgents, type AgentKind, type AgentReport } from "../../../src/client/index.js";
import { startNet, until, wilco } from "../../rigs/gateways/gateways.js";

const scout: AgentKind = {
  name: "scout",
  task: (agent) => agent.sleep(1e9),
  checkParams({ range }) {
    if (range === 0) throw new Error("too \u001b[31mnear");
  },
};

test("wilco agents finds a running agent, and its subcommands report the answer", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const host = await hostAgents(await alpha.connect(), [scout]);
  await host.start("scout", "one", { itinerary: ["alpha", "hq"] });
  const [lines, json] = [alpha.spawn(["agents"]), alpha.spawn(["agents", "--json"])];
  await until(() => lines.output.stdout && json.output.stdout);
  expect(lines.output.stdout).toContain("scout/one  running  [alpha] > hq  present at alpha\n");
  expect(JSON.parse(json.output.stdout.split("\n")[0]!)).toMatchObject({
    agent: "scout/one",
    state: "running",
    stop: 0,
  });

  expect(await hq.output(["agents", "pause", "scout/one"])).toBe('scout/one acknowledged "pause".');
  expect(await hq.wilco(["agents", "retask", "scout/one", '{"range":0}'])).toEqual({
    code: 1,
    stdout: "",
    stderr: 'scout/one did not obey "retask": too \\u001b[31mnear\n',
  });
  expect(await hq.output(["agents", "vocal", "scout/one", "off", "--json"])).toBe(
    '{"agent":"scout/one","obeyed":true}',
  );
  await hq.output(["agents", "stop", "scout/one"]);
  await until(() => lines.output.stdout.includes("stopped at alpha"));
  lines.child.kill("SIGINT");
  const { code, stdout } = await lines.exited;
  expect(code).toBe(0);
  expect(stdout).toContain("paused, quiet");
  expect(stdout).not.toContain("\u001b");
  expect(await hq.wilco(["agents", "stop", "scout/none"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("scout/none"),
  });
  expect(await hq.output(["agents", "--for", "50ms", "--no-roll-call"])).toBe("");
});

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
