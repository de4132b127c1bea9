// The kinds of parameter that methods.ts is made of.
import { z } from "zod";
import { headersFault } from "./headers.js";
import { LIMITS } from "./limits.js";
import type { LinkChange } from "./link-types.js";
import { MAX_STANDBY } from "./listener-limits.js";
import type { Body, MessageHeaders } from "./types.js";

/** Marks an issue that is answered with `too_large`. */
export const PAST_LIMIT = { pastLimit: true };

const DEFAULT_PAGE = 100;
const MAX_SETTING_BYTES = 32 * 1024;
const MAX_NAMES = 256;

const text = (maxBytes: number): z.ZodString =>
  z.string("must be a string").check((payload) => {
    // Text read from a file can start with a byte order mark, which is no part of it.
    const input = payload.value.replace(/^\ufeff+/, "");
    payload.value = input;
    if (!input.isWellFormed())
      payload.issues.push({ code: "custom", input, message: "must be Unicode text, with no lone surrogate" });
    if (Buffer.byteLength(input) > maxBytes) {
      const message = `is too long. The limit is ${maxBytes} bytes`;
      payload.issues.push({ code: "custom", input, message, params: PAST_LIMIT });
    }
  });

export const count = (max: number): z.ZodNumber =>
  z
    .int("must be a whole number")
    .min(1, "must be 1 or more")
    .refine((value) => value <= max, { error: `is too large. The limit is ${max}`, params: PAST_LIMIT });

export const oneOf = <const T extends readonly string[]>(values: T): z.ZodType<T[number]> =>
  z.enum(values, `must be one of ${values.join(", ")}`);

export const label = text(LIMITS.nameBytes).regex(/^[^\0]*$/, "must not contain a NUL character");
export const name = label.min(1, "must not be empty");
export const remark = text(LIMITS.textBytes);
export const flag = z.boolean("must be true or false");
export const body = z.custom<Body>((value) => value !== undefined);
/** `z.record` would drop a header named `__proto__`. An empty object stands for no headers. */
export const headers = z
  .custom<MessageHeaders>((value) => typeof value === "object" && value !== null && !Array.isArray(value), {
    error: "must be an object of names and strings",
    abort: true,
  })
  .check(({ value: input, issues }) => {
    const fault = headersFault(Object.entries(input));
    if (fault) issues.push({ code: "custom", input, message: fault.text, params: fault.isPastLimit ? PAST_LIMIT : {} });
  })
  .transform((value) => (Object.keys(value).length > 0 ? value : undefined))
  .optional();
export const asList = (value: unknown): unknown => (typeof value === "string" ? [value] : value);
const nameList = (max: number, error: string): z.ZodArray<z.ZodString> =>
  z
    .array(name, error)
    .refine((list) => list.length <= max, { error: `is too long. The limit is ${max} names`, params: PAST_LIMIT });
export const stations = nameList(LIMITS.stations, "must be a name or a list of names");
export const recipients = z.preprocess(asList, stations.min(1, "must name at least one station or group"));
export const names = nameList(MAX_NAMES, "must be a list of names");
export const standby = z.preprocess(asList, nameList(MAX_STANDBY, "must be a name or a list of names"));
const stateLimit = { error: `is too large. The limit is ${LIMITS.eventBytes} bytes`, params: PAST_LIMIT };
export const state = z.string().refine((json) => Buffer.byteLength(json) <= LIMITS.eventBytes, stateLimit);
export const idAndRecipients = z.object({ id: name, to: recipients.optional() });
export const page = {
  topic: name.optional(),
  after: remark.optional(),
  limit: count(LIMITS.page).default(DEFAULT_PAGE),
};
export const idOrStation = z
  .object({
    id: name.optional(),
    from: z.preprocess(asList, stations.min(1, "must name at least one station")).optional(),
  })
  .refine(({ id, from }) => (id === undefined) !== (from === undefined), {
    path: ["id"],
    error: 'or "from" must be given, and not both',
  });
export const linkChange = z.object({
  link: name,
  profile: text(MAX_SETTING_BYTES),
  settings: z.record(name, text(MAX_SETTING_BYTES), "must be an object of names and texts"),
  revision: name.optional(),
}) satisfies z.ZodType<LinkChange>;
