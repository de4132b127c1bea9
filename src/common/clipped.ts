import { LIMITS } from "../client/index.js";

/** As much of it as a subject or a reason may hold, cut between characters. */
export function clipped(text: string): string {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(LIMITS.textBytes));
  return text.slice(0, read).toWellFormed();
}
