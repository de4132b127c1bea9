import { span } from "../../../protocol/api/units.js";
import { print, printJson } from "../../terminal/terminal.js";
import { withClient, type StationOptions } from "../support/station.js";

export async function ping(station: string, options: StationOptions & { timeout?: number }): Promise<void> {
  const result = await withClient(options, (client) => client.ping(station, { timeoutMs: options.timeout }));
  const path = result.path.length > 1 ? ` (${result.path.join(" > ")})` : "";
  await (options.json ? printJson(result) : print(`${station} answered in ${span(result.roundTripMs)}${path}.`));
}
