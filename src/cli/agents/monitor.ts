import { followAgents, type AgentReport } from "../../client/index.js";
import { withClient, type StationOptions } from "../support/station.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJson, writeOut } from "../../terminal/terminal.js";
import { Board, cellsOf } from "./board.js";

const WRAP_OFF = "\u001b[?7l";
const WRAP_ON = "\u001b[?7h";
const eraseLines = (count: number): string => (count > 0 ? `\r\u001b[${count}A\u001b[J` : "");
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
  let drawn = 0;
  const draw = (): Promise<void> => {
    const lines = board.lines((process.stdout.rows || 24) - 1);
    const erase = eraseLines(drawn);
    drawn = lines.length;
    // A line that wrapped would spoil the count of lines to erase.
    return writeOut(`${erase}${WRAP_OFF}${lines.join("\n")}\n${WRAP_ON}`);
  };
  await draw();
  for await (const report of reports) {
    board.take(report);
    await draw();
  }
}
