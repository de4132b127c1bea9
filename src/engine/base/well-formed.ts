import { Malformed } from "../../../protocol/cbor.js";

/** Undefined for bytes that are malformed. */
export function wellFormed<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}
