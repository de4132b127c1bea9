import { Refusal } from "../../../protocol/api/errors.js";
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

/** Returns a refusal instead of throwing it. */
export function refusalOr<T>(work: () => T): T | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
