import { z } from "zod";
import { Refusal } from "./errors.js";
import {
  asList,
  body,
  count,
  flag,
  headers,
  idAndRecipients,
  idOrStation,
  label,
  linkChange,
  name,
  names,
  oneOf,
  page,
  recipients,
  remark,
  standby,
  state,
  stations,
} from "./fields.js";
import { ENTRY_KINDS, type EntryPage } from "./journal-types.js";
import { LIMITS } from "./limits.js";
import type { LinkCheck, LinkTest, Monitored, Reloaded, WrittenLink } from "./link-types.js";
import type {
  Announced,
  Exported,
  Located,
  Profiles,
  RosterApplied,
  RoundTrip,
  SerialPorts,
  Silence,
} from "./results.js";
import {
  PRECEDENCES,
  type Body,
  type Imported,
  type InboxEntry,
  type Info,
  type Page,
  type RosterStatus,
  type Status,
  type ValueHead,
} from "./types.js";

const MAX_AWAY_MS = 366 * 24 * 60 * 60 * 1000;
const MAX_TEST_MS = 60 * 60 * 1000;
const MAX_DEADLINE_MS = 60 * 60 * 1000;
const MAX_PING_MS = 24 * 60 * 60 * 1000;

export interface Declaration {
  /** `body` arrives here already read from `body` or `bodyBase64`. */
  params: z.ZodObject;
  /** Only the type of this is used. Without it, the result is an empty object. */
  result?: unknown;
  /** The engine answers unless this names the loop, or the part that reads and writes wilco.yaml. */
  answeredBy?: "loop" | "setup";
  /** Only the admin socket takes the call. */
  admin?: true;
  /** The call changes nothing that another application or station could see. */
  readsOnly?: true;
  /** The connection gets notifications from then on. */
  subscribes?: true;
}

const returns = <Result>(): Result => undefined as Result;

const precedence = oneOf(PRECEDENCES).default("routine");
const ttlMs = count(Number.MAX_SAFE_INTEGER).optional();
const window = count(LIMITS.window).default(1);
const message = z.object({
  to: recipients,
  topic: name,
  body,
  subject: remark.optional(),
  headers,
  replyTo: name.optional(),
  precedence,
  ordered: flag.default(true),
  ttlMs,
  holdOnExpiry: flag.default(false),
  key: name.optional(),
  afterKey: name.optional(),
  retain: flag.default(false),
});
const none = z.object({});
const setup = { answeredBy: "setup", admin: true } as const;

/** Every method of the socket. A new one needs an entry here, and a handler in the module that owns its state. */
const TABLE = {
  send: { params: message, result: returns<{ id: string }>() },
  /** A `send` after which the connection gets, from each recipient, the reply as a `message` or else `unanswered`. */
  request: {
    params: message
      .omit({ holdOnExpiry: true, retain: true })
      .extend({ ordered: flag.default(false), ttlMs: count(Number.MAX_SAFE_INTEGER).default(LIMITS.requestMs) }),
    result: returns<{ id: string; recipients: string[] }>(),
    subscribes: true,
  },
  /** Ends the wait for a request's replies. */
  abandon: { params: z.object({ id: name }) },
  /** A `send` to the sender of the message `id`, on its topic, together with a `pass`. */
  reply: {
    params: message
      .omit({ to: true, topic: true, replyTo: true })
      .extend({ id: name, precedence: oneOf(PRECEDENCES).optional(), note: remark.optional() }),
    result: returns<{ id: string }>(),
  },
  status: { params: z.object({ id: name }), result: returns<Status>(), readsOnly: true },
  /** `to` names stations or groups. A message matches if one of those recipients has `status`. */
  outbox: {
    params: z.object({
      status: oneOf(["pending", "pass", "fail"]).optional(),
      to: recipients.optional(),
      newestFirst: flag.optional(),
      topicContains: name.optional(),
      ...page,
    }),
    result: returns<Page<Status>>(),
    readsOnly: true,
  },
  inbox: {
    params: z.object({ topicContains: name.optional(), ...page }),
    result: returns<Page<InboxEntry>>(),
    readsOnly: true,
  },
  /** `after` is "0" for the oldest status kept, or an earlier `cursor`, to miss nothing across a reconnection. */
  watch: {
    params: z.object({ topic: name.optional(), after: remark.optional() }),
    result: returns<{ cursor: string }>(),
    readsOnly: true,
    subscribes: true,
  },
  /** `after` is a cursor, "0" for the oldest entry or "now". Only a call with `follow` subscribes. */
  journal: {
    params: z
      .object({
        ...page,
        station: name.optional(),
        kind: oneOf(ENTRY_KINDS).optional(),
        id: name.optional(),
        newestFirst: flag.default(false),
        follow: flag.default(false),
      })
      .refine(({ newestFirst, follow }) => !newestFirst || !follow, {
        path: ["newestFirst"],
        error: 'cannot go with "follow"',
      }),
    result: returns<EntryPage>(),
    readsOnly: true,
    subscribes: true,
  },
  resend: { params: idAndRecipients.extend({ body: body.optional() }), result: returns<Status>() },
  cancel: { params: idAndRecipients, result: returns<Status>() },
  /** `anyRecipient` also sends what was addressed only to others. */
  replay: {
    params: z.object({ topic: name, to: recipients, anyRecipient: flag.default(false) }),
    result: returns<{ count: number }>(),
  },
  /** `before` is a message id. Without it, the topic's whole history is forgotten. */
  forget: { params: z.object({ topic: name, before: name.optional() }), result: returns<{ count: number }>() },
  /** The latest body of a retained message. */
  retained: { params: z.object({ id: name }), result: returns<{ format: Body["format"]; bodyBase64: string }>() },
  consume: { params: z.object({ topic: name, window }), subscribes: true },
  pass: { params: z.object({ id: name, note: remark.optional() }) },
  fail: { params: z.object({ id: name, reason: remark.min(1, "must say why") }) },
  /** Drops a message from the inbox, with those behind it in its stream, or all of some stations' that need approval. */
  discard: { params: idOrStation, result: returns<{ count: number }>(), admin: true },
  /** Lets a message from a removed or replaced box be handed over, with those in front of it, or all of some stations'. */
  approve: { params: idOrStation, result: returns<{ count: number }>(), admin: true },
  /** `*` matches any type or source. `state` is JSON text here, and the value itself on the socket. */
  listen: {
    params: z
      .object({
        listener: name,
        types: names.default([]),
        sources: names.default([]),
        unicastFrom: names.optional(),
        takeover: flag.default(false),
        standby: standby.optional(),
        instance: count(2 ** 32 - 1).optional(),
        current: flag.default(false),
        window,
      })
      .superRefine((params, context) => {
        for (const field of params.unicastFrom ? [] : (["standby", "instance"] as const)) {
          if (params[field] !== undefined)
            context.addIssue({
              code: "custom",
              path: [field],
              message: 'is for a net-wide name, so it needs "unicastFrom"',
            });
        }
      }),
    result: returns<{ state?: string; movingTo?: string; instance?: number }>(),
    subscribes: true,
  },
  unlisten: { params: z.object({ listener: name }) },
  emit: {
    params: z
      .object({
        source: name,
        type: name,
        body,
        to: name.optional(),
        stations: z.preprocess(asList, stations).optional(),
        precedence,
        ordered: flag.default(true),
        ttlMs,
        key: name.optional(),
        replaces: name.optional(),
        signed: flag.default(false),
      })
      .superRefine((params, context) => {
        for (const field of params.to === undefined ? [] : (["stations", "replaces"] as const)) {
          if (params[field] !== undefined)
            context.addIssue({ code: "custom", path: [field], message: 'is for multicast, so it cannot go with "to"' });
        }
      }),
    result: returns<{ id: string }>(),
  },
  /** With neither `types` nor `sources` it gives every value. With both, a value need match only one, as in `listen`. */
  picture: {
    params: z.object({ types: names.optional(), sources: names.optional(), after: page.after, limit: page.limit }),
    result: returns<{ values: (ValueHead & { body: Body })[]; next?: string }>(),
    readsOnly: true,
  },
  retract: { params: z.object({ source: name, replaces: name }) },
  /** `state` is the JSON text that the application wrote. */
  migrate: { params: z.object({ listener: name, to: name, state: state.optional() }) },
  host: { params: z.object({ prefix: label }), subscribes: true },
  locate: { params: z.object({ listener: name }), result: returns<Located>() },
  info: { params: none, result: returns<Info>(), readsOnly: true },
  /** Without `timeoutMs`, the gateway chooses a timeout from the link's speed. */
  ping: {
    params: z.object({ to: name, timeoutMs: count(MAX_PING_MS).optional() }),
    result: returns<RoundTrip>(),
  },
  roster: { params: none, result: returns<RosterStatus>(), readsOnly: true },
  apply: {
    params: z.object({ update: z.string("must be the text of an update file") }),
    result: returns<RosterApplied>(),
    admin: true,
  },
  /** 0 ends an absence. */
  away: {
    params: z.object({
      forMs: z.union([z.literal(0), count(MAX_AWAY_MS)], `must be a whole number from 0 to ${MAX_AWAY_MS}`),
    }),
    result: returns<Announced>(),
    admin: true,
  },
  /** One page of records for a courier. `to` must be the same for each page. */
  export: {
    params: z.object({ to: recipients.optional(), after: remark.optional() }),
    result: returns<Exported>(),
    admin: true,
  },
  import: {
    params: z.object({ records: z.array(z.base64("must be base64"), "must be a list of records") }),
    result: returns<Imported>(),
    admin: true,
  },
  zeroize: { params: none, answeredBy: "loop", admin: true },
  emcon: {
    params: z.object({ on: flag, link: name.optional(), announce: flag.default(false) }),
    result: returns<Silence>(),
    answeredBy: "loop",
    admin: true,
  },
  reload: { params: none, result: returns<Reloaded>(), ...setup },
  monitor: {
    params: z.object({ link: name, after: remark.optional() }),
    result: returns<Monitored>(),
    admin: true,
    readsOnly: true,
  },
  /** Without `to`, the test is with the station last heard on the link, or the only other one. */
  testLink: {
    params: z.object({ link: name, to: name.optional(), forMs: count(MAX_TEST_MS).optional() }),
    result: returns<LinkTest>(),
    admin: true,
  },
  profiles: { params: none, result: returns<Profiles>(), ...setup },
  linkSettings: { params: z.object({ link: name }), result: returns<WrittenLink>(), ...setup },
  checkLink: { params: linkChange, result: returns<LinkCheck>(), ...setup },
  saveLink: { params: linkChange, result: returns<Reloaded>(), ...setup },
  removeLink: { params: z.object({ link: name }), result: returns<Reloaded>(), ...setup },
  serialPorts: { params: none, result: returns<SerialPorts>(), ...setup },
  /** Once `withinMs` has passed, the connection's calls get `too_late`. So a gateway that hung does not obey them late. */
  deadline: { params: z.object({ withinMs: count(MAX_DEADLINE_MS) }), ...setup },
} as const satisfies Record<string, Declaration>;

type Table = typeof TABLE;
export type Method = keyof Table;
export const METHODS: Record<Method, Declaration> = TABLE;

/** Each method's parameters once they are validated, with defaults filled in and the body as bytes. */
export type Params = { [M in Method]: z.output<Table[M]["params"]> };
export type Results = { [M in Method]: Table[M] extends { result: infer Result } ? Result : Record<string, never> };
export type Call<M extends Method = Method> = { [Each in M]: { method: Each; params: Params[Each] } }[M];

/** The parameters of a method that have a default. */
export type Defaulted<M extends Method, Shape = Table[M]["params"]["shape"]> = {
  [Name in keyof Shape]: Shape[Name] extends z.ZodDefault ? Name : never;
}[keyof Shape];

type AnsweredBy<Part> = { [M in Method]: Table[M] extends { answeredBy: Part } ? M : never }[Method];
export type SetupMethod = AnsweredBy<"setup">;
export type EngineMethod = Exclude<Method, AnsweredBy<string>>;

/** The methods that an application's own socket takes. */
export type ApplicationMethod = { [M in Method]: Table[M] extends { admin: true } ? never : M }[Method];

export const isApplicationMethod = (method: Method): method is ApplicationMethod => !METHODS[method].admin;

export const refusalOfAdmin = (method: Method, application: string | undefined): Refusal =>
  application === undefined
    ? new Refusal("admin_only", `${method} changes the station. Call it on admin.sock.`)
    : new Refusal(
        "forbidden",
        `The application "${application}" may not call ${method}, which is for the station's operator.`,
      );

export const subscribes = (call: Call): boolean =>
  call.method === "journal" ? call.params.follow : METHODS[call.method].subscribes === true;

export const isSetupCall = (call: Call): call is Call<SetupMethod> => METHODS[call.method].answeredBy === "setup";
