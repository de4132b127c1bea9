import { parse } from "yaml";
import { z } from "zod";
import { familyOf, type Driver } from "../families.js";
import { show } from "../settings/fields.js";
import { sameName, suggest } from "../settings/names.js";
import { SettingError } from "../settings/setting-error.js";

type Json = z.core.JSONSchema.JSONSchema;

/** One setting as plain data, for a manual, a question or a form. */
export interface SettingInfo {
  name: string;
  description: string;
  /** As in JSON Schema, or `any` for a setting that has several forms. */
  type: string;
  /** A link does not work until it or its profile gives a value. */
  required: boolean;
  default?: unknown;
  minimum?: number;
  maximum?: number;
  choices?: unknown[];
  /** What each entry of a list is. */
  entry?: SettingInfo;
  /** The settings of a section. */
  parts?: SettingInfo[];
  /** What each value is, in a section whose names are free. */
  anyPart?: SettingInfo;
}

export function describeSettings(driver: Driver): SettingInfo[] {
  const schema = z.toJSONSchema(familyOf(driver).settings, { io: "input", unrepresentable: "any" });
  return partsOf(schema).filter(({ name }) => name !== "driver");
}

function partsOf({ properties = {}, required = [] }: Json): SettingInfo[] {
  return Object.entries(properties).map(([name, part]) => describe(name, part as Json, required.includes(name)));
}

function describe(name: string, json: Json, required: boolean): SettingInfo {
  const { description = "", type, minimum, maximum, items, additionalProperties: free } = json;
  return {
    name,
    description,
    type: typeof type === "string" ? type : "any",
    required,
    default: json.default,
    minimum,
    maximum,
    choices: json.enum,
    entry: items === undefined ? undefined : describe(name, items as Json, true),
    anyPart: typeof free === "object" ? describe(name, free, false) : undefined,
    parts: json.properties && partsOf(json),
  };
}

/** The settings on the way to `typed`, such as `bitrate` or `dutyCycle.percent`. */
export function findSetting(settings: SettingInfo[], typed: string): SettingInfo[] {
  const found: SettingInfo[] = [];
  for (const step of typed.split(".")) {
    const parent = found.at(-1);
    const known = parent?.anyPart ? [{ ...parent.anyPart, name: step }] : parent ? parent.parts : settings;
    if (!known) throw new SettingError([typed], `${parent!.name} is one value, so there is no ${show(typed)}.`);
    const setting = known.find(({ name }) => sameName(name, step));
    const names = known.map(({ name }) => name);
    if (!setting) throw new SettingError([typed], `${show(step)} is not a setting here. ${suggest(step, names)}`);
    found.push(setting);
  }
  return found;
}

/** Reads a setting as a person typed it, into its right name, such as `dutyCycle.percent`, and its value. */
export function readSetting(settings: SettingInfo[], typed: string, text: string): [name: string, value: unknown] {
  const path = findSetting(settings, typed);
  return [path.map(({ name }) => name).join("."), valueFromText(path.at(-1)!, text)];
}

/** Text that does not fit the setting is kept, for the check to explain. */
export function valueFromText(setting: SettingInfo, typed: string): unknown {
  const text = typed.trim();
  const value = asYaml(text);
  if (setting.entry) {
    if (text.startsWith("[") && Array.isArray(value)) return value;
    const entries = text.split(",").filter((entry) => entry.trim() !== "");
    return entries.map((entry) => valueFromText(setting.entry!, entry));
  }
  if (setting.type !== "string") return value;
  return /^(["']).*\1$/.test(text) ? value : text;
}

function asYaml(text: string): unknown {
  try {
    return parse(text, { logLevel: "error" }) ?? text;
  } catch {
    return text;
  }
}
