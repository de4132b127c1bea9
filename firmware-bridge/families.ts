import type { z } from "zod";
import type { LinkTraits } from "../protocol/airtime.js";
import { ardop } from "./ardop/ardop-family.js";
import { kiss } from "./kiss/kiss-family.js";
import type { Attachment, Family, LinkHooks } from "./link/family.js";
import type { Link } from "./link/link.js";
import { meshcore } from "./meshcore/meshcore-family.js";
import { rnode } from "./rnode/rnode-family.js";
import { sik } from "./sik/sik-family.js";
import { stanag5066 } from "./stanag5066/stanag5066-family.js";
import { transparent } from "./transparent/transparent-family.js";
import { udp } from "./udp/udp-family.js";

/** Every driver, by the name that profiles give it. A new one is a folder, a line here and a profile of that name. */
const FAMILIES = { ardop, kiss, meshcore, rnode, sik, stanag5066, transparent, udp };

export type Driver = keyof typeof FAMILIES;
export const DRIVERS = Object.keys(FAMILIES) as Driver[];
export type LinkSettings = z.output<(typeof FAMILIES)[Driver]["settings"]>;

export const familyOf = (driver: Driver): Family<z.ZodObject> => FAMILIES[driver];
export const traitsOf = (settings: LinkSettings): LinkTraits => familyOf(settings.driver).traits(settings);
export const attachmentOf = (settings: LinkSettings): Attachment => familyOf(settings.driver).attachment(settings);

export const deviceOf = (settings: LinkSettings | undefined): string | undefined =>
  settings && "device" in settings ? settings.device : undefined;

const DECLARED = "Its device also transmits by itself, as transmitsByItself says. Silence it there, or switch it off.";

/** Why EMCON cannot silence a link with these settings, and what to do. */
export const whyNeverSilent = (settings: LinkSettings): string | undefined =>
  familyOf(settings.driver).transmitsByItself?.(settings) ??
  ("transmitsByItself" in settings && settings.transmitsByItself ? DECLARED : undefined);

export function createLink(settings: LinkSettings, hooks: LinkHooks): Link {
  const { endpoint } = attachmentOf(settings);
  const transmitsByItself = whyNeverSilent(settings);
  return Object.assign(familyOf(settings.driver).createLink(settings, hooks), { endpoint, transmitsByItself });
}
