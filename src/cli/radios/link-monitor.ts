import { setTimeout as sleep } from "node:timers/promises";
import { withClient, type StationOptions } from "../station.js";
import { printJson } from "../text/terminal.js";

export function linkMonitor(link: string, options: StationOptions & { for?: number }): Promise<void> {
  return withClient(
    options,
    async (client) => {
      const untilMs = performance.now() + (options.for ?? Infinity);
      for (let after: string | undefined; performance.now() < untilMs; await sleep(200)) {
        const { frames, next } = await client.monitor({ link, after });
        for (const frame of frames) await printJson(frame);
        after = next;
      }
    },
    { admin: true },
  );
}
