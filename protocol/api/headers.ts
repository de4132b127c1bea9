import { LIMITS } from "./limits.js";
import type { MessageHeaders } from "./types.js";

/** The bytes of all names and values together. */
export function headerBytes(headers: MessageHeaders | undefined): number {
  if (!headers) return 0;
  return Object.entries(headers).reduce((sum, [name, value]) => sum + Buffer.byteLength(name + value), 0);
}

export interface HeadersFault {
  /** Completes a sentence that begins with the word "headers". */
  text: string;
  isPastLimit: boolean;
}

/** What is wrong with a message's headers, if anything. They may come from an application or from the air. */
export function headersFault(pairs: readonly (readonly [unknown, unknown])[]): HeadersFault | undefined {
  const invalid = (text: string): HeadersFault => ({ text, isPastLimit: false });
  const tooLarge = (text: string): HeadersFault => ({ text, isPastLimit: true });
  if (pairs.length > LIMITS.headers) return tooLarge(`has ${pairs.length} names. The limit is ${LIMITS.headers}`);
  let bytes = 0;
  for (const [name, value] of pairs) {
    if (typeof name !== "string" || name === "") return invalid("must not have an empty name");
    if (Buffer.byteLength(name) > LIMITS.nameBytes)
      return tooLarge(`has a name that is too long. The limit is ${LIMITS.nameBytes} bytes`);
    if (typeof value !== "string") return invalid(`must have strings as values, and ${JSON.stringify(name)} has not`);
    if (![name, value].every((text) => text.isWellFormed() && !text.startsWith("\ufeff")))
      return invalid("must be Unicode text, with no lone surrogate and no byte order mark");
    bytes += Buffer.byteLength(name + value);
  }
  if (bytes <= LIMITS.headerBytes) return undefined;
  return tooLarge(`has ${bytes} bytes of names and values. The limit is ${LIMITS.headerBytes} bytes`);
}
