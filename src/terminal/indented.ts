import type { Body } from "../../protocol/api/types.js";
import { size } from "../../protocol/api/units.js";
import { manyLines } from "./terminal.js";

/** Indented, so that a body cannot pass for another's heading. */
export function indented({ format, bytes }: Body): string {
  const buffer = Buffer.from(bytes);
  // Printing passes the message, so all of it must be there.
  if (format === "bytes") return `  ${size(buffer.length)} in base64:\n  ${buffer.toString("base64")}\n`;
  const text = manyLines(buffer.toString()).replace(/\n$/, "");
  return `  ${text.replaceAll("\n", "\n  ")}\n`;
}
