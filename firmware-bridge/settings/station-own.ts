import type { LinkSettings } from "./schema.js";
import { SettingError } from "./setting-error.js";

/** What a real station must add to settings that are enough for a simulation. */
export function checkStationOwn(settings: LinkSettings): LinkSettings {
  if ("ax25" in settings && settings.ax25 && settings.callSign === undefined) {
    throw new SettingError(["callSign"], "An AX.25 header needs this station's callSign, such as N0CALL-7.");
  }
  return settings;
}
