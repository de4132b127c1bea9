// Amounts as people read them. The console's page loads this file too, so it imports nothing.

const LONG_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000 });

/** A duration in whole units, of which it has at least two unless they are seconds. */
export function wholeSpan(ms: number, round = Math.floor): string {
  const [unit, unitMs] = LONG_UNITS.find(([, length]) => ms >= 2 * length) ?? ["s", 1000];
  return `${round(ms / unitMs)} ${unit}`;
}

export function span(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 10_000 ? `${(ms / 1000).toFixed(1)} s` : wholeSpan(ms, Math.round);
}

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 1024 ** 2) return `${(bytes / 1024).toFixed(1)} KiB`;
  if (bytes < 1024 ** 3) return `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
  return `${(bytes / 1024 ** 3).toFixed(1)} GiB`;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
