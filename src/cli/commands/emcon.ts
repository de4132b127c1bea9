import { print, printJson } from "../../terminal/terminal.js";
import { withAdminClient, type StationOptions } from "../support/station.js";

interface EmconOptions extends StationOptions {
  link?: string;
  announce?: boolean;
}

export async function emcon(state: "on" | "off", options: EmconOptions): Promise<void> {
  const { link, announce, json } = options;
  const { silent } = await withAdminClient(options, (client) => client.emcon({ on: state === "on", link, announce }));
  if (json) return printJson({ silent });
  if (state === "on" && link === undefined) return print("EMCON is on. Every link is silent and still receives.");
  await print(silent.length > 0 ? `EMCON is on for ${silent.join(", ")}.` : "EMCON is off. No link is silent.");
}
