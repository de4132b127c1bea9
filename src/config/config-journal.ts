import { z } from "zod";
import { checkFields, show } from "../../firmware-bridge/settings/fields.js";
import { SettingError } from "../../firmware-bridge/settings/setting-error.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { BYTES, MILLISECONDS, parseQuantity, type Units } from "../common/quantities.js";

/** What is left out has its default. A `maxBytes` of 0 turns the journal off. */
export type JournalLimits = Partial<Record<"maxBytes" | "maxAgeMs" | "maxBodyBytes", number>>;

const quantity = (units: Units, min: number, max: number, wanted: string): z.ZodOptional<z.ZodType<number>> =>
  z
    .unknown()
    .refine((typed) => parseQuantity(typed, units) >= min && parseQuantity(typed, units) <= max, wanted)
    .transform((typed) => Math.floor(parseQuantity(typed, units)))
    .optional();

const limits = z.strictObject({
  maxBytes: quantity(BYTES, 2 ** 16, 2 ** 48, 'a size from 64 KiB, such as 200 MiB. For none, write "journal: off"'),
  maxAge: quantity(MILLISECONDS, 1000, 2 ** 42, "a time from 1s, such as 12h or 30d"),
  maxBodyBytes: quantity(BYTES, 0, LIMITS.bodyBytes, "a size from 0 to 16 MiB, such as 64 KiB"),
});

/** The `journal` section of wilco.yaml. */
export function checkJournal(section: unknown): JournalLimits {
  if (section === undefined || typeof section === "object") {
    const { maxBytes, maxAge, maxBodyBytes } = checkFields(limits, section);
    return { maxBytes, maxAgeMs: maxAge, maxBodyBytes };
  }
  if (/^"?(off|false|no)"?$/i.test(show(section))) return { maxBytes: 0 };
  if (/^"?(on|true|yes)"?$/i.test(show(section))) return checkJournal(undefined);
  const wanted = "on, off, or a section such as {maxBytes: 200 MiB, maxAge: 30d}";
  throw new SettingError([], `journal is ${show(section)}. It must be ${wanted}.`);
}
