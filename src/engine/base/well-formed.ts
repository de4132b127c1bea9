import { Malformed } from "../../../protocol/cbor.js";

/** Returns what `read` returns, or undefined if the bytes that it reads are malformed. */
export function wellFormed<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}
