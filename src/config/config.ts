import { dirname, resolve } from "node:path";
import { z } from "zod";
import type { LinkSettings } from "../../firmware-bridge/families.js";
import { checkFields } from "../../firmware-bridge/settings/fields.js";
import { address } from "../../firmware-bridge/settings/kinds.js";
import { under } from "../../firmware-bridge/settings/setting-error.js";
import { readYamlFile } from "../../firmware-bridge/settings/yaml-file.js";
import { BYTES, parseQuantity } from "../common/quantities.js";
import { checkApplications, checkOnThisBox, type ApplicationSettings } from "./config-applications.js";
import { checkJournal, type JournalLimits } from "./config-journal.js";
import { checkLinks, type Strictness } from "./config-links.js";

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export type Config = Omit<z.output<typeof configFile>, "links" | "applications" | "journal"> & {
  journal: JournalLimits;
  links: Map<string, LinkSettings>;
  applications: Map<string, ApplicationSettings>;
};

const MIB = 1024 ** 2;
const bytesIn = (size: unknown): number => Math.floor(typeof size === "number" ? size : parseQuantity(size, BYTES));

const storeSize = z
  .unknown()
  .refine((size) => Number.isSafeInteger(bytesIn(size)), "a size such as 512 MiB or 2 GiB")
  .refine((size) => bytesIn(size) >= MIB, "at least 1 MiB, to leave room for receipts beside the messages")
  .transform(bytesIn);

const configFile = z.strictObject({
  links: z.unknown().optional(),
  applications: z.unknown().optional(),
  journal: z.unknown().optional(),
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

/** Reads wilco.yaml for use on this box. Throws one line: the file, the line in it and what to change. */
export function readConfig(file: string): Config {
  return readYamlFile(file, (content) => {
    const config = checkConfig(content, dirname(file));
    under(["applications"], () => checkOnThisBox(config.applications, resolve(dirname(file))));
    return config;
  });
}

export function checkConfig(content: unknown, home: string, strictness?: Strictness): Config {
  const { links, applications, journal, ...rest } = checkFields(configFile, content);
  return {
    links: under(["links"], () => checkLinks(links, home, strictness)),
    applications: under(["applications"], () => checkApplications(applications)),
    journal: under(["journal"], () => checkJournal(journal)),
    ...rest,
  };
}
