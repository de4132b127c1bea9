import { z } from "zod";
import { LIMITS } from "../../protocol/api/limits.js";
import { DAY, HOUR, MINUTE, SECOND } from "../sim/virtual-time.js";

// Each error text completes "It must be ...".

// Three decimals are not taken: "1.500" is a thousand times more in some countries than in others.
const AMOUNT_AND_UNIT = /^\s*(0\.\d+|\d+(?:\.\d\d?)?)\s*([a-z%]*)\s*$/i;

function quantity(units: Record<string, number>, least: number, most: number, expected: string): z.ZodType<number> {
  const valueOf = (typed: unknown): number => {
    const text = typeof typed === "string" || typeof typed === "number" ? String(typed) : "";
    const [, amount, unit = ""] = AMOUNT_AND_UNIT.exec(text) ?? [];
    if (unit === "" && !Number.isInteger(Number(amount))) return NaN;
    return Number(amount) === 0 ? 0 : Number(amount) * (units[unit.toLowerCase()] ?? NaN);
  };
  return z
    .unknown()
    .refine((typed) => valueOf(typed) >= least && valueOf(typed) <= most, expected)
    .transform(valueOf);
}

const TIME_UNITS = { ms: 1, s: SECOND, m: MINUTE, min: MINUTE, h: HOUR, d: DAY };
const SIZE_UNITS = { "": 1, b: 1, kb: 1e3, mb: 1e6, kib: 1024, mib: 1024 ** 2 };

export const time = quantity(TIME_UNITS, 1, 30 * DAY, "a time with its unit, such as 90s, 15m or 2h, from 1ms to 30d");
export const delay = quantity(TIME_UNITS, 0, 30 * DAY, "a time with its unit, such as 300ms, 90s or 15m, up to 30d");
export const size = quantity(SIZE_UNITS, 0, LIMITS.bodyBytes, "a size such as 200 or 20 KiB, up to 16 MiB").transform(
  Math.round,
);
/** A bare 1 could mean 1% or everything, so it is refused. */
export const share = quantity({ "%": 0.01 }, 0, 1, "a percentage with its sign, such as 10%");
