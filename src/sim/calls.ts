import type { Call, Method, Params } from "../../protocol/api/methods.js";
import type { Body } from "../../protocol/api/types.js";

const DEFAULTS = {
  send: { precedence: "routine", ordered: true, holdOnExpiry: false, retain: false },
  outbox: { limit: 100 },
  inbox: { limit: 100 },
  replay: { anyRecipient: false },
  consume: { window: 1 },
  emcon: { announce: false },
  listen: { types: [] as string[], sources: [] as string[], takeover: false, window: 1 },
  emit: { precedence: "routine", ordered: true },
} as const satisfies { [M in Method]?: Partial<Params[M]> };

type Defaulted<M extends Method> = M extends keyof typeof DEFAULTS ? keyof (typeof DEFAULTS)[M] : never;

/** A method's parameters, where those with a default may be left out. */
export type Given<M extends Method> = Omit<Params[M], Defaulted<M>> & Partial<Params[M]>;

export function callOf<M extends Method>(method: M, given: Given<M>): Call {
  const defaults: { [K in Method]?: object } = DEFAULTS;
  return { method, params: { ...defaults[method], ...given } } as Call;
}

export type Content = string | Uint8Array | Body;

export function bodyOf(content: Content): Body {
  if (typeof content === "string") return { format: "text", bytes: Buffer.from(content) };
  return content instanceof Uint8Array ? { format: "bytes", bytes: content } : content;
}

export function textOf(body: Body): string {
  return Buffer.from(body.bytes).toString();
}
