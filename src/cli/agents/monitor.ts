import { followAgents, type AgentReport } from "../../client/index.js";
import { withClient, type StationOptions } from "../support/station.js";
import { liveLines } from "../../terminal/live-lines.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJson } from "../../terminal/terminal.js";
import { Board, cellsOf } from "./board.js";

const MAX_TIMER_MS = 2 ** 31 - 1;

export function monitor(options: StationOptions & { for?: number; rollCall: boolean }): Promise<void> {
  return withClient(options, async (client) => {
    const reports = followAgents(client, { rollCall: options.rollCall, signal: stopSignal() });
    if (options.for !== undefined) setTimeout(() => void reports.close(), Math.min(options.for, MAX_TIMER_MS)).unref();
    if (process.stdout.isTTY && !options.json) return redraw(reports);
    for await (const report of reports) await (options.json ? printJson(report) : print(cellsOf(report).join("  ")));
  });
}

async function redraw(reports: AsyncIterable<AgentReport>): Promise<void> {
  const board = new Board();
  const show = liveLines();
  const draw = (): Promise<void> => show((height) => board.lines(height));
  await draw();
  for await (const report of reports) {
    board.take(report);
    await draw();
  }
}
