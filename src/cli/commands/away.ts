import { span } from "../../../protocol/api/units.js";
import { print, printJson } from "../../terminal/terminal.js";
import { withAdminClient, type StationOptions } from "../support/station.js";

const MAX_MS = 366 * 86_400_000;

export async function away(options: StationOptions & { for?: number; end?: boolean }): Promise<void> {
  const forMs = options.end ? 0 : options.for;
  if (forMs === undefined) throw new Error("Say for how long, as in --for 2d, or end an absence with --end.");
  if (forMs > MAX_MS) throw new Error("An absence lasts at most 366 days. Give a shorter --for.");
  const { announced } = await withAdminClient(options, (client) => client.away(forMs));
  if (options.json) return printJson({ announced });
  const state = forMs > 0 ? `This station is away for ${span(forMs)}.` : "This station is back.";
  const told =
    announced.length > 0
      ? `It was announced on ${announced.join(", ")}.`
      : 'No link could announce it, so other stations do not know. Check "wilco info".';
  await print(`${state} ${told}`);
}
