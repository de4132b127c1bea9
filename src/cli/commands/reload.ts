import { print, printJson } from "../../terminal/terminal.js";
import { withAdminClient, type StationOptions } from "../support/station.js";

export async function reload(options: StationOptions): Promise<void> {
  const result = await withAdminClient(options, (client) => client.reload());
  const changes = (["added", "changed", "removed"] as const)
    .filter((change) => result[change].length > 0)
    .map((change) => `${change} ${result[change].join(", ")}`);
  const links = changes.length > 0 ? `Links: ${changes.join("; ")}.` : "No link has changed.";
  await (options.json ? printJson(result) : print(`wilco.yaml is in force. ${links}`));
}
