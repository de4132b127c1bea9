import { span } from "../../protocol/api/units.js";
import { withLiveLine } from "../terminal/live-line.js";
import { print, printJson } from "../terminal/terminal.js";
import { forecast } from "./forecast.js";
import { readPlan } from "./plan.js";
import { reportLines } from "./report.js";

export async function runSim(file: string, { json, seed }: { json?: boolean; seed?: number }): Promise<void> {
  const plan = readPlan(file);
  const result = await withLiveLine((show) =>
    forecast({ ...plan, seed: seed ?? plan.seed }, (elapsedMs) =>
      show(`Simulated ${span(elapsedMs)}; traffic runs for ${span(plan.durationMs)}.`),
    ),
  );
  await (json ? printJson(result) : print(...reportLines(result)));
}
