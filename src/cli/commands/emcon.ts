import { setTimeout as sleep } from "node:timers/promises";
import { span } from "../../../protocol/api/units.js";
import type { Client, NotSilent } from "../../client/index.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import { notSilentLine, unprovenLine } from "../../../protocol/api/not-silent.js";
import { withAdminClient, type StationOptions } from "../support/station.js";

const PROGRESS_MS = 1000;
/** With no terminal to redraw a line on, progress is printed seldom, and a short wait prints none. */
const PLAIN_PROGRESS = { firstMs: 10_000, everyMs: 30_000 };

interface EmconOptions extends StationOptions {
  link?: string;
  announce?: boolean;
}

export async function emcon(state: "on" | "off", options: EmconOptions): Promise<void> {
  const { link, announce, json } = options;
  const on = state === "on";
  const isOrdered = (each: NotSilent): boolean => on && each.link === (link ?? each.link);
  const result = await withAdminClient(options, (client) => {
    const order = client.emcon({ on, link, announce });
    return on ? withProgress(client, order, isOrdered) : order;
  });
  const { silent, notSilent = [], unproven = [] } = result;
  if (notSilent.some(isOrdered)) process.exitCode = 1;
  if (json) return printJson(result);
  const doubts = [...unproven.map(unprovenLine), ...notSilent.map(notSilentLine)];
  const proven = silent.filter((name) => !unproven.some((each) => each.link === name));
  if (notSilent.length > 0) return print(...(proven.length > 0 ? [`Silent: ${proven.join(", ")}.`] : []), ...doubts);
  if (on && link === undefined && doubts.length === 0)
    return print("EMCON is on. Every link is silent and still receives.");
  await print(
    silent.length > 0 ? `EMCON is on for ${silent.join(", ")}.` : "EMCON is off. No link is silent.",
    ...doubts,
  );
}

/** Shows on stderr what the order waits for. A link that no wait will silence is named at once, so that work can start. */
function withProgress<T>(client: Client, order: Promise<T>, isOrdered: (each: NotSilent) => boolean): Promise<T> {
  const ended = new AbortController();
  const follow = async (show: (text: string) => void): Promise<void> => {
    const named = new Set<string>();
    for (let printAtMs = performance.now() + PLAIN_PROGRESS.firstMs; ;) {
      await sleep(PROGRESS_MS, undefined, { signal: ended.signal });
      const { notSilent = [] } = await client.info();
      ended.signal.throwIfAborted();
      const ordered = notSilent.filter(isOrdered);
      for (const each of ordered.filter(({ link, waitMs }) => waitMs === undefined && !named.has(link))) {
        named.add(each.link);
        show("");
        warn(notSilentLine(each));
      }
      const line = progressLine(ordered);
      show(line);
      if (process.stderr.isTTY || performance.now() < printAtMs) continue;
      printAtMs += PLAIN_PROGRESS.everyMs;
      warn(line);
    }
  };
  return withLiveLine((show) => {
    // A station whose store fails gives no `info`, and can still be silenced.
    follow(show).catch(() => {});
    return order.finally(() => ended.abort());
  });
}

function progressLine(notSilent: NotSilent[]): string {
  const waits = notSilent.flatMap(({ link, waitMs }) =>
    waitMs === undefined ? [] : waitMs > 0 ? `${link} (${span(waitMs)})` : link,
  );
  return `Not yet silent. Waiting for ${waits.length > 0 ? waits.join(", ") : "the modems"} to finish sending.`;
}
