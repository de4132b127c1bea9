import { familyOf, type LinkSettings } from "../families.js";
import { checkFields, tidyFields } from "../settings/fields.js";
import { loadProfile, overlay } from "./profiles.js";

/**
 * A profile with a link's own settings laid over it. It opens no device and does not ask for one. Faults in the
 * arguments are SettingErrors; those in a profile's file name its line.
 */
export function resolveSettings(profile: string, overrides: unknown = {}, baseDir = "."): LinkSettings {
  const base = loadProfile(profile, baseDir);
  const own = tidyFields(familyOf(base.driver).settings.omit({ driver: true }), overrides);
  return checkSettings(overlay(base, own));
}

export function checkSettings(fields: Pick<LinkSettings, "driver">): LinkSettings {
  const family = familyOf(fields.driver);
  const settings = checkFields(family.settings, fields) as LinkSettings;
  family.check(settings);
  return settings;
}

/** What a real station must add to settings that are enough for a simulation. */
export function checkStationOwn(settings: LinkSettings): LinkSettings {
  familyOf(settings.driver).checkAttached?.(settings);
  return settings;
}
