import { existsSync, realpathSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { LinkSettings } from "./settings/schema.js";
import type { Cable } from "./stream/radio-settings.js";

/** The device or address that a link uses, whatever the link is called. */
export function endpointOf(settings: LinkSettings): string {
  if (settings.driver === "udp") return `udp ${settings.listen ?? settings.multicast ?? settings.peers.join(" ")}`;
  const { device, tcp }: Cable = settings;
  return device ?? `tcp ${tcp}`;
}

/** A serial port has several names. */
const real = (endpoint: string): string =>
  isAbsolute(endpoint) && existsSync(endpoint) ? realpathSync(endpoint) : endpoint;

export const isSameEndpoint = (a: string, b: string | undefined): boolean => b !== undefined && real(a) === real(b);
