import { span } from "../../protocol/api/units.js";
import { oneLine } from "./terminal.js";

export const CLEAR_LINE = "\r\u001b[K";
const TIMER_REDRAW_MS = 250;

/** Runs `work` with a line that it can redraw on a terminal, and clears that line afterwards. */
export async function withLiveLine<T>(work: (show: (text: string) => void) => Promise<T>): Promise<T> {
  const { stderr } = process;
  const show = (text: string): void => {
    if (stderr.isTTY) stderr.write(CLEAR_LINE + oneLine(text).slice(0, (stderr.columns || 80) - 1));
  };
  try {
    return await work(show);
  } finally {
    show("");
  }
}

/** Runs `work` with a line that shows `label` and the time so far. */
export function withTimerLine<T>(label: () => string, work: Promise<T>): Promise<T> {
  const startedAtMs = performance.now();
  return withLiveLine((show) => {
    const ticker = setInterval(() => show(`${label()}: ${span(performance.now() - startedAtMs)}`), TIMER_REDRAW_MS);
    return work.finally(() => clearInterval(ticker));
  });
}
