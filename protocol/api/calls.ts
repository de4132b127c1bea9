import type { LinkChange } from "./link-types.js";
import type { Body, Outcome, Precedence } from "./types.js";

/** Each method's parameters once they are validated, with defaults filled in and the body as bytes. */
export interface Params {
  send: {
    to: string[];
    topic: string;
    body: Body;
    subject?: string;
    precedence: Precedence;
    ordered: boolean;
    ttlMs?: number;
    holdOnExpiry: boolean;
    key?: string;
    afterKey?: string;
    retain: boolean;
  };
  status: { id: string };
  /** `to` is one station or group. A message matches if one of those recipients has `status`. */
  outbox: { status?: Outcome; topic?: string; to?: string; after?: string; limit: number; newestFirst?: boolean };
  inbox: { topic?: string; after?: string; limit: number };
  /** `after: "0"` starts from the oldest status kept. */
  watch: { topic?: string; after?: string };
  resend: { id: string; to?: string[]; body?: Body };
  cancel: { id: string; to?: string[] };
  /** `anyRecipient` also sends what was addressed only to others. */
  replay: { topic: string; to: string[]; anyRecipient: boolean };
  /** `before` is a message id; without it the topic's whole history goes. */
  forget: { topic: string; before?: string };
  consume: { topic: string; window: number };
  pass: { id: string; note?: string };
  fail: { id: string; reason: string };
  /** Drops a message from the inbox, with those behind it in its stream, or all of a station's that need approval. */
  discard: { id?: string; from?: string };
  /** Lets a message from a removed or replaced box be handed over, with those in front of it, or all of a station's. */
  approve: { id?: string; from?: string };
  /** `*` among the types, sources or `unicastFrom` matches any. `window` is as for `consume`. */
  listen: {
    listener: string;
    types: string[];
    sources: string[];
    unicastFrom?: string[];
    takeover: boolean;
    window: number;
  };
  unlisten: { listener: string };
  /** `stations` and `replaces` are for multicast, and `ordered` for unicast. */
  emit: {
    source: string;
    type: string;
    body: Body;
    to?: string;
    stations?: string[];
    precedence: Precedence;
    ordered: boolean;
    ttlMs?: number;
    key?: string;
    replaces?: string;
  };
  /** `state` is the JSON text that the application wrote. */
  migrate: { listener: string; to: string; state?: string };
  host: { prefix: string };
  locate: { listener: string };
  info: Record<string, never>;
  /** Without `timeoutMs` the gateway picks one from the link's speed. */
  ping: { to: string; timeoutMs?: number };
  /** Who has which version of the roster. */
  roster: Record<string, never>;
  /** `update` is the text of an update file. */
  apply: { update: string };
  /** 0 ends an absence. */
  away: { forMs: number };
  /** One page of records for a courier. `to` limits it to those recipients, and must be the same for each page. */
  export: { to?: string[]; after?: string };
  /** Records from `export`, in base64. */
  import: { records: string[] };
  zeroize: Record<string, never>;
  emcon: { on: boolean; link?: string; announce: boolean };
  reload: Record<string, never>;
  /** The link's latest frames. `after` is the `next` of an earlier answer. */
  monitor: { link: string; after?: string };
  /** Without `to`, the station last heard on the link, or the only other one. */
  testLink: { link: string; to?: string; forMs?: number };
  profiles: Record<string, never>;
  linkSettings: { link: string };
  checkLink: LinkChange;
  saveLink: LinkChange;
}

export type Method = keyof Params;
type Calls = { [M in Method]: { method: M; params: Params[M] } };
export type Call<M extends Method = Method> = Calls[M];

/** These read or write wilco.yaml, so they are answered in front of the loop. */
const SETUP_METHODS = ["reload", "profiles", "linkSettings", "checkLink", "saveLink"] as const;
export type SetupMethod = (typeof SETUP_METHODS)[number];

export const isSetupCall = (call: Call): call is Call<SetupMethod> =>
  (SETUP_METHODS as readonly Method[]).includes(call.method);

export const ADMIN_METHODS: readonly Method[] = [
  "emcon",
  "discard",
  "approve",
  "apply",
  "away",
  "export",
  "import",
  "zeroize",
  "monitor",
  "testLink",
  ...SETUP_METHODS,
];
