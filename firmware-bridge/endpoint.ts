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

export const deviceOf = (settings: LinkSettings | undefined): string | undefined =>
  settings && "device" in settings ? settings.device : undefined;

/** The device itself, by whichever of its names it is reached. Anything else is left as it is. */
export const realDevice = (path: string): string => (isAbsolute(path) && existsSync(path) ? realpathSync(path) : path);

export const isSameEndpoint = (a: string, b: string | undefined): boolean =>
  b !== undefined && realDevice(a) === realDevice(b);

/** The kernel numbers these in the order of plugging in, so such a name can pass to another radio. */
export const isPassingName = (path: string): boolean => /\/tty(USB|ACM)\d+$/.test(path);
