import type { z } from "zod";
import type { LinkTraits } from "../protocol/airtime.js";
import { FAMILIES } from "./families.js";
import type { Family } from "./link/family.js";
import type { LinkSettings } from "./settings/schema.js";

/** From the settings alone. A device may refine them when it is set up. */
export function traitsOf(settings: LinkSettings): LinkTraits {
  const family: Family<z.ZodObject> = FAMILIES[settings.driver];
  return family.traits(settings);
}
