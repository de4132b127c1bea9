import { expect, test } from "vitest";
import type { Client } from "../../../src/client/index.js";
import { Agents } from "../../../src/console/agents.js";

/** A gateway whose picture changes only when the test says so, as if the agent's values were lost. */
function lagging() {
  const body = { type: "agent.started", state: "running", itinerary: ["alpha"], stop: 0, vocal: true };
  const value = {
    source: "patrol/north",
    station: "alpha",
    body: { ...body, startId: "a", count: 1, ageMs: 0, hosted: true },
  };
  let sent = 0;
  const client = {
    listPicture: () => [value],
    emit: async () => ({ id: `command-${++sent}` }),
    status: async () => ({ recipients: [{ status: "pass" }] }),
  } as unknown as Client;
  const agents = new Agents();
  return {
    report: (change: object) => Object.assign(value.body, change),
    order: (action: "pause" | "stop" | "quiet") => agents.order(client, value.source, action),
    row: async () => (await agents.list(client, "")).rows[0],
  };
}

test("an obeyed order shows before the picture has it, and over a report that was made before it", async () => {
  const { order, report, row } = lagging();
  await order("pause");
  await order("quiet");
  expect(await row()).toMatchObject({ state: "paused", vocal: false });
  report({ type: "agent.checkpoint", count: 2, ageMs: 60_000 });
  expect(await row()).toMatchObject({ state: "paused", vocal: false });
  await order("stop");
  expect(await row()).toMatchObject({ state: "stopped" });
});

test("a later command from somebody else shows over this console's", async () => {
  const { order, report, row } = lagging();
  await order("pause");
  expect(await row()).toMatchObject({ state: "paused" });
  report({ type: "agent.acknowledged", count: 3, command: { id: "other", type: "command.control", obeyed: true } });
  expect(await row()).toMatchObject({ state: "running" });
});
