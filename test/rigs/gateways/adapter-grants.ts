import type { Station } from "./gateways.js";

/** Adds an adapter's application to a running station, as its unit does. Gives the options that then act as it. */
export async function granted(station: Station, name: string, adapter: string[]): Promise<string[]> {
  await station.output([...adapter, "--application", name, "--grant"]);
  return ["--application", name];
}
