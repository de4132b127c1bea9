import { z } from "zod";
import { sameName, suggest } from "./names.js";
import { SettingError, under, type SettingPath } from "./setting-error.js";

export type Fields = Record<string, unknown>;

const DECIMAL = /^\s*-?\d+(\.\d+)?\s*$/;

export const isSection = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A heading with nothing under it is an empty section. */
export function asFields(value: unknown): Fields {
  if (value === null || value === undefined) return {};
  if (isSection(value)) return value;
  throw new SettingError([], `Expected indented "name: value" lines here, not ${show(value)}.`);
}

/** Splits off one setting, in whatever way its name is written. */
export function takeField(fields: Fields, name: string): [value: unknown, rest: Fields] {
  const key = Object.keys(fields).find((typed) => sameName(typed, name)) ?? name;
  const { [key]: value, ...rest } = fields;
  return [value, rest];
}

/** Reads what a person typed: names in any case, numbers in quotes, a list of one without brackets. */
export function tidyFields(schema: z.ZodObject, value: unknown): Fields {
  const names = Object.keys(schema.shape);
  const tidied: Fields = {};
  for (const [typed, field] of Object.entries(asFields(value))) {
    const name = names.find((known) => sameName(known, typed));
    if (!name) throw new SettingError([typed], `${show(typed)} is not a setting here. ${suggest(typed, names)}`);
    if (name in tidied) throw new SettingError([typed], `${name} is set twice. Remove one of them.`);
    if (field !== undefined) tidied[name] = under([typed], () => tidyValue(schema.shape[name] as z.ZodType, field));
  }
  return tidied;
}

function tidyValue(schema: z.core.$ZodType, value: unknown): unknown {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return tidyValue(schema.unwrap(), value);
  }
  if (schema instanceof z.ZodObject && typeof value === "object") return tidyFields(schema, value);
  if (schema instanceof z.ZodArray) return Array.isArray(value) ? value : value === null ? [] : [value];
  if (typeof value !== "string") return value;
  if (schema instanceof z.ZodNumber && DECIMAL.test(value)) return Number(value);
  const lower = value.toLowerCase();
  if (schema instanceof z.ZodEnum) return schema.options.find((each) => String(each).toLowerCase() === lower) ?? lower;
  return schema instanceof z.ZodLiteral ? lower : value;
}

/** Throws a SettingError for the first thing that is wrong. */
export function checkFields<Schema extends z.ZodObject>(schema: Schema, value: unknown): z.output<Schema> {
  const checked = schema.safeParse(tidyFields(schema, value), { reportInput: true });
  if (checked.success) return checked.data;
  const { path, input, message } = checked.error.issues[0]!;
  const name = path.findLast((step) => typeof step === "string");
  const subject = typeof path.at(-1) === "number" ? `An entry of ${name}` : name;
  const found = input === undefined ? "is missing" : input === null ? "has no value" : `is ${show(input)}`;
  throw new SettingError(path as SettingPath, `${subject} ${found}. It must be ${message}.`);
}

export function show(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (typeof value === "object" && value !== null) return "a section";
  if (typeof value !== "string") return String(value);
  return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}...` : value);
}
