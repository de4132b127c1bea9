import { headerBytes } from "../../../protocol/api/headers.js";
import type { MessageHeaders } from "../../../protocol/api/types.js";
import { storedAs } from "../storage/index.js";

/** What a message says besides its body. */
export interface Heading {
  subject?: string;
  headers?: MessageHeaders;
  /** The id of the message that this one answers. */
  replyTo?: string;
}

const REPLY_TO_BYTES = 32;
const BYTES_A_HEADER = 6;

/** The room that a heading takes in the store, whichever form its `replyTo` has. */
export function headingBytes({ subject, headers, replyTo }: Omit<Heading, "replyTo"> & { replyTo?: unknown }): number {
  const forHeaders = headers ? headerBytes(headers) + BYTES_A_HEADER * Object.keys(headers).length : 0;
  return (subject?.length ?? 0) + forHeaders + (replyTo === undefined ? 0 : REPLY_TO_BYTES);
}

/** Headers are stored as pairs, because the store's decoder renames a member called `__proto__`. */
export const HEADERS_LAYOUT = storedAs<MessageHeaders, [string, string][]>(Object.entries, Object.fromEntries);
