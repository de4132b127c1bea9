import { isUtf8 } from "node:buffer";
import { JsonScanner } from "../../../protocol/api/json-scanner.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Body } from "../../../protocol/api/types.js";

/** Whether a body is valid in its format. The socket pastes a body into a line, so it must not end that line. */
export function isValidBody({ format, bytes }: Body): boolean {
  if (format === "bytes") return true;
  if (!isUtf8(bytes)) return false;
  if (format === "text") return true;
  try {
    const { depth } = new JsonScanner(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)).value();
    return depth <= LIMITS.jsonDepth && !bytes.includes(0x0a);
  } catch {
    return false;
  }
}
