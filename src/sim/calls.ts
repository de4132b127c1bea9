import { ZodDefault } from "zod";
import { METHODS, type Call, type Defaulted, type Method, type Params } from "../../protocol/api/methods.js";
import type { Body } from "../../protocol/api/types.js";

/** A method's parameters, where those with a default may be left out. */
export type Given<M extends Method> = Omit<Params[M], Defaulted<M>> & Partial<Params[M]>;

/** Fills in the defaults, and validates nothing. */
export function callOf<M extends Method>(method: M, given: Given<M>): Call {
  const fields = Object.entries(METHODS[method].params.shape);
  const defaults = fields.flatMap(([name, field]) =>
    field instanceof ZodDefault ? [[name, field.def.defaultValue]] : [],
  );
  return { method, params: { ...(Object.fromEntries(defaults) as object), ...given } } as Call;
}

export type Content = string | Uint8Array | Body;

export function bodyOf(content: Content): Body {
  if (typeof content === "string") return { format: "text", bytes: Buffer.from(content) };
  return content instanceof Uint8Array ? { format: "bytes", bytes: content } : content;
}

export function textOf(body: Body): string {
  return Buffer.from(body.bytes).toString();
}
