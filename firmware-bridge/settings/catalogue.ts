import { isDeepStrictEqual } from "node:util";
import { burstAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import { traitsOf } from "../traits.js";
import type { Fields } from "./fields.js";
import { profileFiles, type ProfileFile } from "./profile-files.js";
import type { Tested } from "./profile-schema.js";
import { flatten, loadLayers, type Layer } from "./profiles.js";
import { resolveSettings } from "./resolve.js";
import type { Driver } from "./schema.js";
import { FileError, isUnplaced, SettingError } from "./setting-error.js";
import { describeSettings, type SettingInfo } from "./setting-info.js";

/** About what a message of 64 bytes comes to, with its headers and seals. */
export const SHORT_MESSAGE_BYTES = 150;

export interface ProfileSetting extends SettingInfo {
  value?: unknown;
  /** The file that gives the value. Without one the value is the driver's default. */
  from?: { profile: string; file: string; line: number };
}

/** Times are those for which the transmitter is keyed, key-up and tail included. */
export interface Figures {
  /** Less than the setting if the serial port is slower than the air. */
  bitRate: number;
  fullFrameBytes: number;
  fullFrameMs: number;
  shortMessageMs: number;
  /** With a duty cycle. */
  fullFramesPerHour?: number;
}

export interface ProfileInfo extends ProfileFile {
  description?: string;
  tested?: Tested;
  driver: Driver;
  /** The profiles that it takes values from, nearest first. */
  extends: string[];
  values: Fields;
  settings: ProfileSetting[];
  /** Settings that have no value until a link gives one, beside the modem's own address. */
  needs: string[];
  /** Absent if they depend on one of `needs`. */
  figures?: Figures;
}

export type CatalogueEntry = ProfileInfo | (ProfileFile & { fault: string });

/** Every profile that has a name. One that is broken is listed with its fault. */
export function listProfiles(home: string): CatalogueEntry[] {
  return profileFiles(home).map((source) => {
    try {
      return describeProfile(source.file, home);
    } catch (error) {
      if (error instanceof SettingError) return { ...source, fault: error.message };
      throw error;
    }
  });
}

/** `profile` is a name, or a path from `home`. Throws if no link could use the profile as it is. */
export function describeProfile(profile: string, home: string): ProfileInfo {
  const layers = loadLayers(profile, home);
  const { name, file, builtIn, heading } = layers[0]!;
  const { driver, ...values } = flatten(layers);
  const settings = describeSettings(driver).map((setting): ProfileSetting => {
    const layer = setting.name in values ? layers.find((each) => setting.name in each.values) : undefined;
    const from = layer && { profile: layer.name, file: layer.file, line: layer.lineOf([setting.name]) };
    return { ...setting, value: values[setting.name] ?? setting.default, from };
  });
  const open = settings.filter(({ required, value }) => required && value === undefined);
  return {
    name,
    file,
    builtIn,
    description: heading.description,
    tested: heading.tested,
    driver,
    extends: layers.slice(1).map((layer) => layer.name),
    values,
    settings,
    needs: open.map((setting) => setting.name),
    figures: tryOut(layers, open, home),
  };
}

/** Fills the open settings from each end of their ranges. What comes out the same does not depend on them. */
function tryOut(layers: Layer[], open: SettingInfo[], home: string): Figures | undefined {
  const [low, high] = (["minimum", "maximum"] as const).map((end) => {
    const sample = open.map((each) => [each.name, each[end] ?? each.choices?.at(end === "minimum" ? 0 : -1)]);
    try {
      return figuresOf(traitsOf(resolveSettings(layers[0]!.file, Object.fromEntries(sample), home)));
    } catch (error) {
      if (isUnplaced(error)) return error;
      throw error;
    }
  });
  if (!(low instanceof SettingError)) return isDeepStrictEqual(low, high) ? low : undefined;
  const [blamed] = low.path;
  const certain = high instanceof SettingError && high.message === low.message;
  if (!certain || open.some(({ name }) => name === blamed)) return undefined;
  const layer = layers.find(({ builtIn, values }) => !builtIn && String(blamed) in values) ?? layers[0]!;
  throw new FileError(`${layer.file}:${layer.lineOf(low.path)}: ${low.message}`);
}

function figuresOf(traits: LinkTraits): Figures {
  const { mtu, bitRate, dutyCycle } = traits;
  const fullFrameMs = burstAirMs(traits, frameAirMs(traits, mtu));
  const frames = Math.ceil(SHORT_MESSAGE_BYTES / mtu);
  const shortMessageMs = burstAirMs(traits, frames * frameAirMs(traits, Math.ceil(SHORT_MESSAGE_BYTES / frames)));
  const fullFramesPerHour = dutyCycle && Math.floor((dutyCycle.share * 3_600_000) / fullFrameMs);
  return { bitRate, fullFrameBytes: mtu, fullFrameMs, shortMessageMs, fullFramesPerHour };
}
