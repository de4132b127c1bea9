import { span } from "../../../protocol/api/units.js";
import { print, printJson } from "../../terminal/terminal.js";
import { withClient, type StationOptions } from "../support/station.js";

export function ping(station: string, options: StationOptions & { timeout?: number }): Promise<void> {
  return withClient(options, async (client) => {
    const result = await client.ping(station, { timeoutMs: options.timeout });
    const path = result.path.length > 1 ? ` (${result.path.join(" > ")})` : "";
    await (options.json ? printJson(result) : print(`${station} answered in ${span(result.roundTripMs)}${path}.`));
  });
}
