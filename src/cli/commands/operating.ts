import type { Changes } from "../../../protocol/api/link-types.js";
import { span } from "../../../protocol/api/units.js";
import { print, printJson } from "../../terminal/terminal.js";
import { measureEach } from "../support/each-station.js";
import { withAdminClient, withClient, type StationOptions } from "../support/station.js";

const MAX_AWAY_MS = 366 * 86_400_000;

function changesText(subject: string, changes: Changes): string | undefined {
  const clauses = (["added", "changed", "removed"] as const)
    .filter((change) => changes[change].length > 0)
    .map((change) => `${change} ${changes[change].join(", ")}`);
  return clauses.length > 0 ? `${subject}: ${clauses.join("; ")}.` : undefined;
}

export async function reload(options: StationOptions): Promise<void> {
  const result = await withAdminClient(options, (client) => client.reload());
  const { applications } = result;
  const faults = applications?.faults ?? [];
  const sentences = [
    faults.length > 0 ? "wilco.yaml is in force, but not every application has its socket." : "wilco.yaml is in force.",
    changesText("Links", result) ?? "No link has changed.",
    applications && changesText("Applications", applications),
  ];
  await (options.json ? printJson(result) : print(sentences.filter(Boolean).join(" ")));
  if (faults.length > 0) throw new Error(faults.join(" "));
}

export function ping(stations: string[], options: StationOptions & { timeout?: number }): Promise<void> {
  return withClient(options, (client) =>
    measureEach(client, stations, async (to) => {
      const result = await client.ping(to, { timeoutMs: options.timeout });
      if (options.json) return printJson({ to, ...result });
      const path = result.path.length > 1 ? ` (${result.path.join(" > ")})` : "";
      await print(`${to} answered in ${span(result.roundTripMs)}${path}.`);
    }),
  );
}

export async function away(options: StationOptions & { for?: number; end?: boolean }): Promise<void> {
  const forMs = options.end ? 0 : options.for;
  if (forMs === undefined) throw new Error("Say for how long, as in --for 2d, or end an absence with --end.");
  if (forMs > MAX_AWAY_MS) throw new Error("An absence lasts at most 366 days. Give a shorter --for.");
  const { announced } = await withAdminClient(options, (client) => client.away(forMs));
  if (options.json) return printJson({ announced });
  const state = forMs > 0 ? `This station is away for ${span(forMs)}.` : "This station is back.";
  const told =
    announced.length > 0
      ? `It was announced on ${announced.join(", ")}.`
      : 'No link could announce it, so other stations do not know. Check "wilco info".';
  await print(`${state} ${told}`);
}
