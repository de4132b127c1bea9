import { wholeSpan } from "./units.js";

export const ago = (ms: number): string => (ms < 2000 ? "just now" : `${wholeSpan(ms)} ago`);

export function rate(bitRate: number): string {
  if (bitRate < 100_000) return `${Math.round(bitRate)} bit/s`;
  return `${Number((bitRate / 1e6).toPrecision(3))} Mbit/s`;
}

export const percent = (share: number): string => `${Number((100 * share).toFixed(share < 0.1 ? 1 : 0))}%`;
export const capital = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

export const dayAndTime = (time: string): string =>
  new Date(time).toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
