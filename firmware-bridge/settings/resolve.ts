import { isIP } from "node:net";
import type { z } from "zod";
import { answerAirMs, burstAirMs, frameAirMs } from "../../protocol/airtime.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { parseAddress } from "../address.js";
import { traitsOf } from "../traits.js";
import { localAddress } from "../udp/local-address.js";
import { checkFields, tidyFields } from "./fields.js";
import { loadProfile } from "./profiles.js";
import { SETTINGS, type LinkSettings, type RadioSettings, type UdpSettings } from "./schema.js";
import { SettingError } from "./setting-error.js";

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
  const settings = checkFields(schema, { ...base, ...own }) as LinkSettings;
  if (settings.driver === "udp") {
    checkFamilies(settings);
    checkMulticast(settings);
  } else checkRadio(settings);
  return settings;
}

function checkRadio(settings: RadioSettings): void {
  if (settings.device !== undefined && settings.tcp !== undefined) {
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
  if (frameMs <= allowedMs) return;
  throw new SettingError(
    ["dutyCycle"],
    `This duty cycle allows ${Math.floor(allowedMs)} ms on air in a window, and one full frame takes ` +
      `${Math.ceil(frameMs)} ms. Lower mtu, or raise percent or windowMs.`,
  );
}

function checkFamilies({ listen, peers }: UdpSettings): void {
  const own = listen === undefined ? undefined : parseAddress(listen)!;
  if (!own || own.host === "::" || !isIP(own.host)) return;
  for (const [index, peer] of peers.entries()) {
    const family = isIP(parseAddress(peer)!.host);
    if (family === 0 || family === isIP(own.host)) continue;
    throw new SettingError(
      ["peers", index],
      `${peer} is IPv${family}, which cannot be reached from ${listen}. Listen on "[::]:${own.port}" to use both kinds.`,
    );
  }
}

function checkMulticast(settings: UdpSettings): void {
  if (settings.multicast === undefined) return;
  const [group, own] = [parseAddress(settings.multicast)!, localAddress(settings)];
  if (group.port === own.port) {
    throw new SettingError(["multicast"], `listen already uses port ${own.port}. Give multicast a port of its own.`);
  }
  const family = isIP(group.host);
  if (isIP(own.host) === family) return;
  throw new SettingError(
    ["multicast"],
    `This group is IPv${family}, and the link is not. Give listen an IPv${family} address in numbers, or choose another group.`,
  );
}
