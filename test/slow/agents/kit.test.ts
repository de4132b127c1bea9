import { expect, test } from "vitest";
import { hostAgents } from "../../../src/client/index.js";
import type { Agent } from "../../../src/client/index.js";
import { forEver, NAME, setUp } from "../../rigs/agents/hosts.js";
import { until } from "../../rigs/system/waiting.js";

test("pause holds the task where it is, and suspend makes it begin again", async () => {
  let [runs, steps] = [0, 0];
  const { host, control } = await setUp({
    async task(agent) {
      for (runs++; ; steps++) await agent.sleep(1);
    },
  });
  await host.start("scout", "one");
  for (const [action, runsAfter] of [
    ["pause", 1],
    ["suspend", 2],
  ] as const) {
    await control[action]();
    const held = steps;
    for (let wait = 0; wait < 5; wait++) await control.retask({});
    expect(steps).toBe(held);
    await control.resume();
    await until(() => steps > held);
    expect(runs).toBe(runsAfter);
  }
});

test("a handler moves the agent, which keeps its pause, parameters and vocality", async () => {
  const { host, control, heard, show } = await setUp();
  await host.start("scout", "one", { params: { a: 1, b: 2 } });
  await Promise.all([control.pause(), control.vocal(false), control.retask({ b: 3 })]);
  expect(await control.command("command.go", "nowhere")).toEqual({
    obeyed: false,
    note: 'The net has no station "nowhere".',
  });
  const [went, shown] = await Promise.all([control.command("command.go", "alpha"), show()]);
  expect(went).toEqual({ obeyed: true });
  expect(shown).toEqual({ station: "alpha", params: { a: 1, b: 3 }, memory: {} });
  expect(await heard("agent.arrived")).toMatchObject({ state: "paused", vocal: false, itinerary: ["hq", "alpha"] });
});

test("no command's effect is lost or doubled while the agent keeps moving", async () => {
  const { host, control, show, reports } = await setUp({ task: (agent) => agent.sleep(2) });
  await host.start("scout", "one", {
    itinerary: Array.from({ length: 2000 }, (_, stop) => (stop % 2 ? "alpha" : "hq")),
  });
  let count = 0;
  while (reports.filter(({ type }) => type === "agent.arrived").length < 6) {
    await Promise.all([1, 2, 3].map(() => control.command("command.count")));
    count += 3;
  }
  expect((await show()).memory).toEqual({ count });
});

test("refused, malformed and unknown ordered commands do not hold up a stop", async () => {
  const { hq, alpha, host, heard, reports } = await setUp({
    checkParams(params) {
      if (params.bad) throw new Error("é".repeat(500));
    },
  });
  await host.start("scout", "one");
  const send = (type: string, body: unknown) => alpha.emit({ source: "raw", to: NAME, type, body, ordered: true });
  await send("constructor", {});
  await send("command.control", new Uint8Array(3));
  await send("command.vocal", { on: "yes" });
  await send("command.retask", { params: { bad: true } });
  await send("command.control", { action: "stop" });
  await heard("agent.stopped");
  expect(reports.flatMap(({ command }) => (command ? [command.obeyed] : []))).toEqual([
    false,
    false,
    false,
    false,
    true,
  ]);
  await until(() =>
    hq.locate(NAME).then(
      () => false,
      ({ code }) => code === "unknown_listener",
    ),
  );
});

test("a quiet agent emits no checkpoints, and an agent hears the events that its kind names", async () => {
  const { hq, host, control, reports, heard } = await setUp({
    events: {
      weather: async (agent, { body }) => {
        await agent.checkpoint(String(body));
        agent.memory.weather = String(body);
      },
    },
  });
  await host.start("scout", "one");
  for (const [on, body] of [
    [false, "rain"],
    [true, "sun"],
  ] as const) {
    await control.vocal(on);
    await hq.emit({ source: "met", type: "weather.now", body });
    await until(async () => (await control.command("command.show")).note!.includes(body));
  }
  await heard("agent.checkpoint");
  expect(reports.filter(({ type }) => type === "agent.checkpoint").map(({ note }) => note)).toEqual(["sun"]);
});

test.each([
  ["throws", () => Promise.reject(new Error("no sensor")), /^no sensor$/],
  ["remembers too much", (agent: Agent) => void (agent.memory.all = "x".repeat(70_000)), /could not move to alpha/],
])("an agent whose task %s fails", async (_, task, reason) => {
  const { host, heard } = await setUp({ task });
  await host.start("scout", "one", { itinerary: ["hq", "alpha"] });
  expect(await heard("agent.failed")).toMatchObject({
    state: "failed",
    station: "hq",
    note: expect.stringMatching(reason),
  });
});

test("a command handler that hangs is given up on, and the stop behind it is obeyed", async () => {
  let signal!: AbortSignal;
  const { host, control, heard } = await setUp({
    handlerMs: 100,
    commands: { "command.hang": (agent) => ((signal = agent.signal), new Promise(() => {})) },
  });
  await host.start("scout", "one");
  expect(await Promise.all([control.command("command.hang"), control.stop()])).toEqual([
    { obeyed: false, note: "its handler ran for over 0.1 s" },
    { obeyed: true },
  ]);
  expect(signal.aborted).toBe(true);
  await heard("agent.stopped");
});

test("an event handler that hangs fails its agent", async () => {
  const { hq, host, heard } = await setUp({ handlerMs: 100, events: { hang: () => new Promise(() => {}) } });
  await host.start("scout", "one");
  await hq.emit({ source: "met", type: "hang", body: {} });
  expect(await heard("agent.failed")).toMatchObject({ note: "its handler ran for over 0.1 s" });
});

test("a handler's time does not run while the gateway is away", async () => {
  const { net, host, control } = await setUp({
    handlerMs: 500,
    commands: {
      "command.wait": async (agent) => {
        net.hq.signal("SIGSTOP");
        setTimeout(() => net.hq.signal("SIGCONT"), 1000);
        await agent.checkpoint("still here");
      },
    },
  });
  await host.start("scout", "one");
  expect(await control.command("command.wait")).toEqual({ obeyed: true });
});

test("a bad start gets a named error", async () => {
  const { host } = await setUp();
  await host.start("scout", "one");
  await expect(host.start("scout", "one")).rejects.toMatchObject({ code: "listener_exists" });
  await expect(host.start("scout", "two", { itinerary: ["mars"] })).rejects.toMatchObject({ code: "unknown_station" });
  await expect(host.start("scout", "two", { itinerary: [] })).rejects.toMatchObject({ code: "invalid_params" });
  await expect(host.start("spy", "two")).rejects.toMatchObject({ code: "invalid_params" });
});

test("a new host picks up an agent that arrived, and recovers one that was running", async () => {
  const { net, alpha, kinds, host, alphaHost, control, show } = await setUp();
  await alphaHost.close();
  await host.start("scout", "one", { itinerary: ["alpha"], memory: { count: 7 } });
  await until(() =>
    alpha.locate(NAME).then(
      ({ station }) => station === "alpha",
      () => false,
    ),
  );
  await net.alpha.killAndRestart();
  const second = await hostAgents(alpha, kinds);
  await control.command("command.count");
  expect((await show()).memory).toEqual({ count: 8 });
  await second.close();
  const third = await hostAgents(alpha, kinds);
  await expect(third.start("scout", "one")).rejects.toMatchObject({ code: "listener_exists" });
  await third.recover(NAME);
  expect(await show()).toMatchObject({ station: "alpha", memory: { count: 7 } });
});

test.each([
  ["command.retask", { params: { late: true } }, "agent.arrived"],
  ["command.control", { action: "stop" }, "agent.stopped"],
])("a %s that was in hand when the move began counts at the next station", async (type, body, outcome) => {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const paramsAtAlpha: unknown[] = [];
  const { hq, host, heard } = await setUp({
    task: (agent) => (agent.station === "alpha" && paramsAtAlpha.push(agent.params), forEver(agent)),
    commands: { "command.go": (agent) => released.then(() => agent.moveTo("alpha")) },
  });
  await host.start("scout", "one");
  await hq.emit({ source: "first", to: NAME, type: "command.go", body: {} });
  await hq.emit({ source: "second", to: NAME, type, body });
  await until(async () => (await hq.inbox()).messages.filter(({ state }) => state === "handed").length === 2);
  release();
  expect(await heard(outcome)).toMatchObject({ station: "alpha" });
  if (outcome === "agent.arrived") await until(() => paramsAtAlpha.length);
  expect(paramsAtAlpha).toEqual(outcome === "agent.arrived" ? [{ late: true }] : []);
});
