import type { z } from "zod";
import { answerAirMs, burstAirMs, chargedAirMs, frameAirMs } from "../../protocol/airtime.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { FAMILIES } from "../families.js";
import type { Family } from "../link/family.js";
import type { Cable } from "../stream/radio-settings.js";
import { traitsOf } from "../traits.js";
import { checkFields, tidyFields } from "../settings/fields.js";
import { loadProfile } from "./profiles.js";
import { SETTINGS, type LinkSettings, type RadioSettings } from "../settings/schema.js";
import { SettingError } from "../settings/setting-error.js";

/**
 * A profile with a link's own settings laid over it. It opens no device and does not ask for one. Faults in the
 * arguments are SettingErrors; those in a profile's file name its line.
 */
export function resolveSettings(profile: string, overrides: unknown = {}, baseDir = "."): LinkSettings {
  const base = loadProfile(profile, baseDir);
  const schema: z.ZodObject = SETTINGS[base.driver];
  const own = tidyFields(schema.omit({ driver: true }), overrides);
  if ("device" in own) delete base.tcp;
  if ("tcp" in own) delete base.device;
  return checkSettings({ ...base, ...own });
}

export function checkSettings(fields: Pick<LinkSettings, "driver">): LinkSettings {
  const family: Family<z.ZodObject> = FAMILIES[fields.driver];
  const settings = checkFields(family.settings, fields) as LinkSettings;
  family.check?.(settings);
  if (settings.driver !== "udp") checkRadio(settings);
  return settings;
}

/** What a real station must add to settings that are enough for a simulation. */
export function checkStationOwn(settings: LinkSettings): LinkSettings {
  const family: Family<z.ZodObject> = FAMILIES[settings.driver];
  family.checkAttached?.(settings);
  return settings;
}

function checkRadio(settings: RadioSettings): void {
  const { device, tcp }: Cable = settings;
  if (device !== undefined && tcp !== undefined) {
    throw new SettingError(["tcp"], "A link has one modem, so it cannot have both device and tcp. Remove one.");
  }
  const traits = traitsOf(settings);
  const leastBurstMs = Math.ceil(Math.max(answerAirMs(traits), burstAirMs(traits, frameAirMs(traits, LIMITS.minMtu))));
  if (traits.maxBurstMs !== undefined && traits.maxBurstMs < leastBurstMs) {
    throw new SettingError(
      ["maxBurstMs"],
      `An acknowledgement can take ${leastBurstMs} ms on this radio, so maxBurstMs must be at least that.`,
    );
  }
  if (!traits.dutyCycle) return;
  const allowedMs = traits.dutyCycle.share * traits.dutyCycle.windowMs;
  const frameMs = burstAirMs(traits, frameAirMs(traits, traits.mtu));
  const leastMs = chargedAirMs(traits, frameAirMs(traits, LIMITS.minMtu));
  if (Math.max(frameMs, leastMs) <= allowedMs) return;
  const why =
    frameMs > allowedMs
      ? `one full frame takes ${Math.ceil(frameMs)} ms. Lower mtu, or raise`
      : `a frame of ${LIMITS.minMtu} bytes can take ${Math.ceil(leastMs)} ms. Raise`;
  throw new SettingError(
    ["dutyCycle"],
    `This duty cycle allows ${Math.floor(allowedMs)} ms on air in a window, and ${why} percent or windowMs.`,
  );
}
