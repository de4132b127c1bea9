import { realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import { DRIVERS, type Driver } from "../families.js";
import { asFields, checkFields, show, takeField, tidyFields, type Fields } from "../settings/fields.js";
import { nearestName, sameName, suggest } from "../settings/names.js";
import { SettingError } from "../settings/setting-error.js";
import { readYamlFile, type LineOf } from "../settings/yaml-file.js";
import { findProfile, profileFiles, type ProfileFile } from "./profile-files.js";
import { HEADING, profileSchema, type Heading } from "./profile-schema.js";

export type Profile = Fields & { driver: Driver };

/** One file of a chain of profiles. */
export interface Layer extends ProfileFile {
  heading: Heading;
  driver: Driver;
  /** Only the settings that this file gives. */
  values: Fields;
  lineOf: LineOf;
}

export function profileNames(home?: string): string[] {
  return [...new Set(profileFiles(home).map(({ name }) => name))];
}

/** `profile` is a name, built in or in `baseDir`/profiles, or a path from `baseDir`. */
export function loadProfile(profile: string, baseDir: string): Profile {
  return flatten(loadLayers(profile, baseDir));
}

/** The profile's own file, then those that it extends, then its driver's built-in profile. */
export function loadLayers(profile: string, baseDir: string): Layer[] {
  const named = profileFiles(baseDir);
  return readChain(findProfile(profile, named, baseDir, "profile"), named, []);
}

export function flatten(layers: Layer[]): Profile {
  const profile: Profile = { driver: layers[0]!.driver };
  for (const { values } of layers.toReversed()) overlay(profile, values);
  return profile;
}

/** Lays `own` over `base`. A modem is on a serial port or on the network, so either setting replaces both. */
export function overlay<Base extends Fields>(base: Base, own: Fields): Base {
  if ("device" in own || "tcp" in own) for (const name of ["device", "tcp"]) delete base[name];
  return Object.assign(base, own);
}

/** Splits a link's or a channel's settings into its profile and the rest. `needs` starts the sentence if it has none. */
export function takeProfile(section: unknown, needs: string, home?: string): [profile: string, rest: Fields] {
  const [profile, rest] = takeField(asFields(section), "profile");
  if (typeof profile === "string") return [profile, rest];
  const misspelt = Object.keys(rest).find((key) => nearestName(key, ["profile"]));
  if (misspelt) throw new SettingError([misspelt], `${show(misspelt)} is not a setting. Did you mean "profile"?`);
  throw new SettingError(
    ["profile"],
    `${needs}, with one of: ${profileNames(home).join(", ")}, or the path of a profile.`,
  );
}

/** `children` are the files that led here. */
function readChain(source: ProfileFile, named: ProfileFile[], children: string[]): Layer[] {
  const chain = [...children, realpathSync(source.file)];
  return readYamlFile(source.file, (content, lineOf) => {
    const fields = asFields(content);
    const parent = parentOf(source, fields, named);
    if (parent && chain.includes(realpathSync(parent.file))) {
      const circle = [...chain, parent.file].map((file) => basename(file)).join(" extends ");
      throw new SettingError(["extends"], `This goes in a circle: ${circle}. Extend another profile.`);
    }
    const parents = parent ? readChain(parent, named, chain) : [];
    const driver = driverOf(fields, parents[0]);
    const schema = profileSchema(driver);
    const heading = HEADING.strip().parse(checkFields(schema, fields));
    // As typed, since a default that the check fills in would hide what a parent gives.
    const typed = Object.entries(tidyFields(schema, fields));
    const values = Object.fromEntries(typed.filter(([key]) => key !== "driver" && !(key in HEADING.shape)));
    const base = parent ? undefined : named.find(({ builtIn, name }) => builtIn && name === driver);
    const rest = base && !chain.includes(realpathSync(base.file)) ? readChain(base, named, chain) : parents;
    return [{ ...source, heading, driver, values, lineOf }, ...rest];
  });
}

function parentOf(source: ProfileFile, fields: Fields, named: ProfileFile[]): ProfileFile | undefined {
  const { extends: parent } = checkFields(HEADING, { extends: takeField(fields, "extends")[0] });
  if (parent === undefined) return undefined;
  // A home's profile may extend the built-in one whose name it takes. A built-in one means the same in every home.
  const builtInOnly = source.builtIn || named.some(({ builtIn, name }) => builtIn && isOwnName(source, name, parent));
  const candidates = named.filter(({ builtIn }) => builtIn || !builtInOnly);
  return findProfile(parent, candidates, dirname(source.file), "extends");
}

const isOwnName = (source: ProfileFile, ...names: string[]): boolean =>
  names.every((name) => sameName(name, source.name));

function driverOf(fields: Fields, parent: Layer | undefined): Driver {
  const [typed] = takeField(fields, "driver");
  if (typed === undefined && parent) return parent.driver;
  if (typeof typed !== "string") {
    for (const key of typed === undefined ? Object.keys(fields) : []) {
      const meant = nearestName(key, ["extends", "driver"]);
      if (meant) throw new SettingError([key], `${show(key)} is not a setting. Did you mean "${meant}"?`);
    }
    throw new SettingError(
      ["driver"],
      `A profile needs "driver:" with one of: ${DRIVERS.join(", ")}. Or give "extends:" with another profile.`,
    );
  }
  const driver = DRIVERS.find((known) => known === typed.toLowerCase());
  if (!driver) throw new SettingError(["driver"], `There is no driver ${show(typed)}. ${suggest(typed, DRIVERS)}`);
  if (!parent || parent.driver === driver) return driver;
  throw new SettingError(
    ["driver"],
    `This profile extends ${parent.name}, whose driver is ${parent.driver}, so its own cannot be ${driver}. ` +
      `Remove "driver:", or extend a ${driver} profile.`,
  );
}
