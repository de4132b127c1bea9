import { headers, type MsgHdrs } from "@nats-io/transport-node";
import { orUndefined } from "../../common/or-undefined.js";

const percent = (text: string): string => Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&");

/** One token of a NATS subject, whatever the text holds. */
export const toToken = (text: string): string => text.replace(/[^\w-]+/g, percent);

/**
 * A header's value. Readers trim the spaces at its ends, and nats-server 2.9 finds its own headers by searching the
 * whole block, so "Nats-Rollup" in a value would be obeyed.
 */
export const toHeader = (text: string): string => text.replace(/[^ -$&-~]+|^ | $|(?<=Nats)-/g, percent);

/** Undoes either. A percent sign that starts no escape, as in "50% left", stands for itself. */
export function unescape(text: string): string {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (escapes) => orUndefined(() => decodeURIComponent(escapes)) ?? escapes);
}

/** Each field that has a value, as `Wilco-NAME`. */
export function wilcoHeaders(fields: Record<string, string | number | undefined>): MsgHdrs {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) {
    if (value !== undefined) all.set(`Wilco-${name}`, toHeader(String(value)));
  }
  return all;
}
