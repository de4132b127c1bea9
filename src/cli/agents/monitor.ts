import { randomBytes } from "node:crypto";
import { followAgents, listAgents } from "../../client/index.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJson } from "../../terminal/terminal.js";
import { ownName } from "../support/own-name.js";
import { redraw } from "../support/poll.js";
import { withClient, type StationOptions } from "../support/station.js";
import { boardLines, cellsOf } from "./board.js";

const MAX_TIMER_MS = 2 ** 31 - 1;

export function monitor(options: StationOptions & { for?: number }): Promise<void> {
  const ending = new AbortController();
  const signal = AbortSignal.any([stopSignal(), ending.signal]);
  if (options.for !== undefined) setTimeout(() => ending.abort(), Math.min(options.for, MAX_TIMER_MS)).unref();
  if (process.stdout.isTTY && !options.json) return redraw(options, signal, listAgents, boardLines);
  return withClient(options, async (client) => {
    const listener = await ownName(client, options, `monitor-${randomBytes(6).toString("hex")}`);
    for await (const report of followAgents(client, { latest: true, listener, signal }))
      await (options.json ? printJson(report) : print(cellsOf(report).join("  ")));
  });
}
