/** Three decimals are refused, because "1.500" is a thousand times more in some countries than in others. */
const AMOUNT_AND_UNIT = /^\s*(0\.\d+|\d+(?:\.\d\d?)?)\s*([a-z%]*)\s*$/i;

/** What each unit is worth, by its name in lower case. */
export type Units = Record<string, number>;

export const MILLISECONDS: Units = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000 };
const DECIMAL_BYTES = { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12 };
export const BYTES: Units = { "": 1, ...DECIMAL_BYTES, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30, tib: 2 ** 40 };

/** Reads an amount and its unit, such as "90s" or "2 GiB". Zero needs no unit. Returns NaN for anything else. */
export function parseQuantity(typed: unknown, units: Units): number {
  const text = typeof typed === "string" || typeof typed === "number" ? String(typed) : "";
  const [, amount, unit = ""] = AMOUNT_AND_UNIT.exec(text) ?? [];
  if (unit === "" && !Number.isInteger(Number(amount))) return NaN;
  return Number(amount) === 0 ? 0 : Number(amount) * (units[unit.toLowerCase()] ?? NaN);
}
