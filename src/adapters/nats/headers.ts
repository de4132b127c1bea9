import { headers, type MsgHdrs } from "@nats-io/transport-node";
import { toHeader } from "./escape.js";

/** Each field that has a value, as `Wilco-NAME`. */
export function wilcoHeaders(fields: Record<string, string | number | undefined>): MsgHdrs {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) {
    if (value !== undefined) all.set(`Wilco-${name}`, toHeader(String(value)));
  }
  return all;
}
