// The console's page loads this file too, so it imports only units.js.
import type { NotSilent, Unproven } from "./types.js";
import { span } from "./units.js";

export function notSilentLine({ link, reason, waitMs }: NotSilent): string {
  if (waitMs === undefined) return `${link} is NOT silent. ${reason}`;
  return `${link} is not yet silent. ${reason}${waitMs > 0 ? ` That can take another ${span(waitMs)}.` : ""}`;
}

export const unprovenLine = ({ link, reason }: Unproven): string => `${link} is not proven silent. ${reason}`;

/** A link's order for silence, for a list of its states. */
export const emconState = (link: string, notSilent: NotSilent[] = []): string =>
  notSilent.some((each) => each.link === link) ? "EMCON but not silent" : "EMCON";
