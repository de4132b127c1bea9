import { z } from "zod";
import { LIMITS } from "../../protocol/api/limits.js";
import { parseAddress } from "./address.js";

// The kinds of value that settings take. Each error text completes "It must be ...".

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;

export function between(least: number, most: number, unit: string, why = ""): z.ZodNumber {
  const error = `from ${least} to ${most} ${unit}${why && `: ${why}`}`;
  return z.number(`a plain number, ${error}`).min(least, error).max(most, error);
}

export const whole = (range: z.ZodNumber): z.ZodNumber => range.int("a whole number");
export const delayMs = between(0, MINUTE_MS, "milliseconds");
export const mtu = (most: number): z.ZodNumber =>
  whole(between(LIMITS.minMtu, most, "bytes", "a frame must hold its seal and some data, and fit the link"));
export const bitRate = between(LIMITS.minBitRate, 1e11, "bits a second", "on a slower link one frame takes minutes");

const HOST_AND_PORT = 'a host and a port from 1 to 65535, such as 192.0.2.1:4700, radio.local:4700 or "[::1]:4700"';
export const address = z.string(HOST_AND_PORT).refine((text) => parseAddress(text) !== undefined, HOST_AND_PORT);
export const flag = z.boolean("true or false");
