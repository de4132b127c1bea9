import { dirname } from "node:path";
import { z } from "zod";
import type { LinkSettings } from "../../firmware-bridge/families.js";
import { checkFields } from "../../firmware-bridge/settings/fields.js";
import { address } from "../../firmware-bridge/settings/kinds.js";
import { under } from "../../firmware-bridge/settings/setting-error.js";
import { readYamlFile } from "../../firmware-bridge/settings/yaml-file.js";
import { checkLinks } from "./config-links.js";

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export interface Config {
  links: Map<string, LinkSettings>;
  relay: boolean;
  store: { maxBytes: number };
  log: { level: LogLevel };
  metrics: { listen?: string };
}

const MIB = 1024 ** 2;
const UNIT_BYTES: Record<string, number> = {
  "": 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  kib: 1024,
  mib: MIB,
  gib: 1024 ** 3,
  tib: 1024 ** 4,
};

/** NaN for anything but a count of bytes or a number and a unit. */
function bytesIn(size: unknown): number {
  if (typeof size === "number") return Math.floor(size);
  // "1.500 MB" is a thousand times more in some countries than in others, so three decimals are not taken.
  const [, amount, unit = ""] = (typeof size === "string" && /^(\d+(?:\.\d\d?)?)\s*([a-z]{0,3})$/i.exec(size)) || [];
  return Math.floor(Number(amount) * (UNIT_BYTES[unit.toLowerCase()] ?? NaN));
}

const storeSize = z
  .unknown()
  .refine((size) => Number.isSafeInteger(bytesIn(size)), "a size such as 512 MiB or 2 GiB")
  .refine((size) => bytesIn(size) >= MIB, "at least 1 MiB, to leave room for receipts beside the messages")
  .transform(bytesIn);

const configFile = z.strictObject({
  links: z.unknown().optional(),
  relay: z.boolean("true or false").default(true),
  store: z
    .strictObject({ maxBytes: storeSize.default(1024 * MIB) }, "a section, such as {maxBytes: 1 GiB}")
    .prefault({}),
  log: z
    .strictObject(
      { level: z.enum(LOG_LEVELS, `one of: ${LOG_LEVELS.join(", ")}`).default("info") },
      "a section, such as {level: info}",
    )
    .prefault({}),
  metrics: z.strictObject({ listen: address.optional() }, "a section, such as {listen: 127.0.0.1:9470}").prefault({}),
});

/** Reads wilco.yaml. Throws one line: the file, the line in it and what to change. */
export function readConfig(file: string): Config {
  return readYamlFile(file, (content) => checkConfig(content, dirname(file)));
}

export function checkConfig(content: unknown, home: string): Config {
  const { links, ...rest } = checkFields(configFile, content);
  return { links: under(["links"], () => checkLinks(links, home)), ...rest };
}
