import { LIMITS } from "../../protocol/api/limits.js";

/** Cuts text to what a subject, a note or a reason may hold, between characters. */
export function clipped(text: string): string {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(LIMITS.textBytes));
  return text.slice(0, read).toWellFormed();
}
