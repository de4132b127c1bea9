import { print, printJson } from "../text/terminal.js";
import { span } from "../text/units.js";
import { forecast } from "./forecast.js";
import { readPlan } from "./plan.js";
import { reportLines } from "./report.js";

const CLEAR_LINE = "\r\x1b[K";

export async function runSim(file: string, { json, seed }: { json: boolean; seed?: number }): Promise<void> {
  const plan = readPlan(file);
  const show = (text: string): void => void (process.stderr.isTTY && process.stderr.write(CLEAR_LINE + text));
  const result = await forecast({ ...plan, seed: seed ?? plan.seed }, (elapsedMs) =>
    show(`Simulated ${span(elapsedMs)}; traffic runs for ${span(plan.durationMs)}.`),
  ).finally(() => show(""));
  await (json ? printJson(result) : print(...reportLines(result)));
}
