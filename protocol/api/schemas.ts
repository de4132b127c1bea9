import { z } from "zod";
import type { Method, Params } from "./calls.js";
import { LIMITS } from "./limits.js";
import { PRECEDENCES, type Body } from "./types.js";

/** Marks an issue that is answered with `too_large`. */
export const PAST_LIMIT = { pastLimit: true };

const DEFAULT_PAGE = 100;
const SETTING_BYTES = 32 * 1024;
const MAX_NAMES = 256;
const LONGEST_AWAY_MS = 366 * 24 * 60 * 60 * 1000;
const LONGEST_TEST_MS = 60 * 60 * 1000;
const LONGEST_PING_MS = 24 * 60 * 60 * 1000;

const text = (maxBytes: number): z.ZodString =>
  z.string("must be a string").check((payload) => {
    // Text read from a file can start with a byte order mark, which is no part of it.
    const input = (payload.value = payload.value.replace(/^\ufeff+/, ""));
    if (!input.isWellFormed())
      payload.issues.push({ code: "custom", input, message: "must be Unicode text, with no lone surrogate" });
    if (Buffer.byteLength(input) > maxBytes) {
      const message = `is too long. The limit is ${maxBytes} bytes`;
      payload.issues.push({ code: "custom", input, message, params: PAST_LIMIT });
    }
  });

const count = (max: number): z.ZodNumber =>
  z
    .int("must be a whole number")
    .min(1, "must be 1 or more")
    .refine((value) => value <= max, { error: `is too large. The limit is ${max}`, params: PAST_LIMIT });

const oneOf = <const T extends readonly string[]>(values: T): z.ZodType<T[number]> =>
  z.enum(values, `must be one of ${values.join(", ")}`);

const label = text(LIMITS.nameBytes).regex(/^[^\0]*$/, "must not contain a NUL character");
const name = label.min(1, "must not be empty");
const remark = text(LIMITS.textBytes);
const flag = z.boolean("must be true or false");
const body = z.custom<Body>((value) => value !== undefined);
const asList = (value: unknown): unknown => (typeof value === "string" ? [value] : value);
const stations = z.array(name, "must be a name or a list of names").refine((list) => list.length <= LIMITS.stations, {
  error: `is too long. The limit is ${LIMITS.stations} names`,
  params: PAST_LIMIT,
});
const recipients = z.preprocess(asList, stations.min(1, "must name at least one station or group"));
const names = z.array(name, "must be a list of names").refine((list) => list.length <= MAX_NAMES, {
  error: `is too long. The limit is ${MAX_NAMES} names`,
  params: PAST_LIMIT,
});
const eventLimit = { error: `is too large. The limit is ${LIMITS.eventBytes} bytes`, params: PAST_LIMIT };
const page = { topic: name.optional(), after: remark.optional(), limit: count(LIMITS.page).default(DEFAULT_PAGE) };
const idOrStation = z
  .object({ id: name.optional(), from: name.optional() })
  .refine(({ id, from }) => (id === undefined) !== (from === undefined), {
    path: ["id"],
    error: 'or "from" must be given, and not both',
  });
const linkChange = z.object({
  link: name,
  profile: text(SETTING_BYTES),
  settings: z.record(name, text(SETTING_BYTES), "must be an object of names and texts"),
  revision: name.optional(),
});

/** Each method's parameters. `body` arrives here already read from `body` or `bodyBase64`. */
export const SCHEMAS: { [M in Method]: z.ZodType<Params[M]> & { shape: object } } = {
  send: z.object({
    to: recipients,
    topic: name,
    body,
    subject: remark.optional(),
    precedence: oneOf(PRECEDENCES).default("routine"),
    ordered: flag.default(true),
    ttlMs: count(Number.MAX_SAFE_INTEGER).optional(),
    holdOnExpiry: flag.default(false),
    key: name.optional(),
    afterKey: name.optional(),
    retain: flag.default(false),
  }),
  status: z.object({ id: name }),
  outbox: z.object({
    status: oneOf(["pending", "pass", "fail"]).optional(),
    to: name.optional(),
    newestFirst: flag.optional(),
    ...page,
  }),
  inbox: z.object(page),
  watch: z.object({ topic: name.optional(), after: remark.optional() }),
  resend: z.object({ id: name, to: recipients.optional(), body: body.optional() }),
  cancel: z.object({ id: name, to: recipients.optional() }),
  replay: z.object({ topic: name, to: recipients, anyRecipient: flag.default(false) }),
  forget: z.object({ topic: name, before: name.optional() }),
  consume: z.object({ topic: name, window: count(LIMITS.window).default(1) }),
  pass: z.object({ id: name, note: remark.optional() }),
  fail: z.object({ id: name, reason: remark.min(1, "must say why") }),
  discard: idOrStation,
  approve: idOrStation,
  listen: z.object({
    listener: name,
    types: names.default([]),
    sources: names.default([]),
    unicastFrom: names.optional(),
    takeover: flag.default(false),
    window: count(LIMITS.window).default(1),
  }),
  unlisten: z.object({ listener: name }),
  emit: z
    .object({
      source: name,
      type: name,
      body,
      to: name.optional(),
      stations: z.preprocess(asList, stations).optional(),
      precedence: oneOf(PRECEDENCES).default("routine"),
      ordered: flag.default(true),
      ttlMs: count(Number.MAX_SAFE_INTEGER).optional(),
      key: name.optional(),
      replaces: name.optional(),
    })
    .superRefine((params, context) => {
      for (const field of params.to === undefined ? [] : (["stations", "replaces"] as const)) {
        if (params[field] !== undefined)
          context.addIssue({ code: "custom", path: [field], message: 'is for multicast, so it cannot go with "to"' });
      }
    }),
  migrate: z.object({
    listener: name,
    to: name,
    state: z
      .string()
      .refine((json) => Buffer.byteLength(json) <= LIMITS.eventBytes, eventLimit)
      .optional(),
  }),
  host: z.object({ prefix: label }),
  locate: z.object({ listener: name }),
  info: z.object({}),
  ping: z.object({ to: name, timeoutMs: count(LONGEST_PING_MS).optional() }),
  roster: z.object({}),
  apply: z.object({ update: z.string("must be the text of an update file") }),
  away: z.object({
    forMs: z.union([z.literal(0), count(LONGEST_AWAY_MS)], `must be a whole number from 0 to ${LONGEST_AWAY_MS}`),
  }),
  export: z.object({ to: recipients.optional(), after: remark.optional() }),
  import: z.object({ records: z.array(z.base64("must be base64"), "must be a list of records") }),
  zeroize: z.object({}),
  emcon: z.object({ on: flag, link: name.optional(), announce: flag.default(false) }),
  reload: z.object({}),
  monitor: z.object({ link: name, after: remark.optional() }),
  testLink: z.object({ link: name, to: name.optional(), forMs: count(LONGEST_TEST_MS).optional() }),
  profiles: z.object({}),
  linkSettings: z.object({ link: name }),
  checkLink: linkChange,
  saveLink: linkChange,
};
