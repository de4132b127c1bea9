import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { burstAirMs, chargedAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import { familyOf, traitsOf, type Driver } from "../families.js";
import type { Fields } from "../settings/fields.js";
import { FileError, isUnplaced, orSettingError, SettingError } from "../settings/setting-error.js";
import { profileFiles, type ProfileFile } from "./profile-files.js";
import type { Tested } from "./profile-schema.js";
import { flatten, loadLayers, type Layer } from "./profiles.js";
import { checkStationOwn, resolveSettings } from "./resolve.js";
import { describeSettings, type SettingInfo } from "./setting-info.js";

/** About what a message of 64 bytes comes to, with its headers and seals. */
export const SHORT_MESSAGE_BYTES = 150;
/** Stand-ins for a modem's address, a call sign and a node's address. They are only checked, never used. */
const SAMPLE_TEXTS = ["localhost:1", "N0CALL", "1.2.3.4"];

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
  /** Settings that have no value until a link gives one. A choice, as of device or tcp, is not among them. */
  needs: string[];
  /** Absent if they depend on one of `needs`. */
  figures?: Figures;
}

export type CatalogueEntry = ProfileInfo | (ProfileFile & { fault: string });

/** Every profile that has a name. One that is broken is listed with its fault. */
export function listProfiles(home: string): CatalogueEntry[] {
  return profileFiles(home).map((source) => {
    const profile = orSettingError(() => describeProfile(source.file, home));
    return profile instanceof SettingError ? { ...source, fault: profile.message } : profile;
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
  const unset = settings.filter(({ value }) => value === undefined);
  const open = unset.filter(({ required }) => required);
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
    ...tryOut(layers, unset, open, home),
  };
}

/** Fills what the profile leaves open in two ways. What comes out the same does not depend on it. */
function tryOut(
  layers: Layer[],
  unset: SettingInfo[],
  open: SettingInfo[],
  home: string,
): Pick<ProfileInfo, "needs" | "figures"> {
  const { file, driver } = layers[0]!;
  const needs = open.map(({ name }) => name);
  const [low, high] = [0, -1].map((end) => {
    const samples = open.map((setting) => [setting.name, samplesOf(driver, setting).at(end)]);
    try {
      return figuresOf(traitsOf(checkStationOwn(resolveSettings(file, Object.fromEntries(samples), home))));
    } catch (error) {
      if (isUnplaced(error)) return error;
      throw error;
    }
  });
  if (!(low instanceof SettingError)) return { needs, figures: isDeepStrictEqual(low, high) ? low : undefined };
  const blamed = String(low.path[0]);
  if (!(high instanceof SettingError) || high.message !== low.message || needs.includes(blamed)) return { needs };
  // One setting can call for another, as an AX.25 header does for a call sign.
  const calledFor = unset.find(({ name }) => name === blamed);
  if (calledFor) return tryOut(layers, unset, [...open, calledFor], home);
  const layer = layers.find(({ builtIn, values }) => !builtIn && blamed in values) ?? layers[0]!;
  throw new FileError(`${layer.file}:${layer.lineOf(low.path)}: ${low.message}`);
}

function samplesOf(driver: Driver, { name, minimum, maximum, choices = [] }: SettingInfo): unknown[] {
  const schema = familyOf(driver).settings;
  return [minimum, ...choices, ...SAMPLE_TEXTS, maximum].filter(
    (sample) => sample !== undefined && (schema.shape[name] as z.ZodType).safeParse(sample).success,
  );
}

function figuresOf(traits: LinkTraits): Figures {
  const { mtu, bitRate, dutyCycle } = traits;
  const fullFrameMs = burstAirMs(traits, frameAirMs(traits, mtu));
  const frames = Math.ceil(SHORT_MESSAGE_BYTES / mtu);
  const shortMessageMs = burstAirMs(traits, frames * frameAirMs(traits, Math.ceil(SHORT_MESSAGE_BYTES / frames)));
  const fullFramesPerHour =
    dutyCycle && Math.floor((dutyCycle.share * 3_600_000) / chargedAirMs(traits, frameAirMs(traits, mtu)));
  return { bitRate, fullFrameBytes: mtu, fullFrameMs, shortMessageMs, fullFramesPerHour };
}
