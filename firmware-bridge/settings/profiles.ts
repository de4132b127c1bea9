import { existsSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { asFields, checkFields, show, takeField, type Fields } from "./fields.js";
import { sameName, suggest } from "./names.js";
import { DRIVERS, profileSchema, type Driver } from "./schema.js";
import { SettingError } from "./setting-error.js";
import { readYamlFile } from "./yaml-file.js";

export type Profile = Fields & { driver: Driver };

// By the package's own name, which resolves alike from the sources and from dist/.
const BUILT_IN = join(dirname(createRequire(import.meta.url).resolve("wilco-gateway/package.json")), "hw-profiles");

export function profileNames(): string[] {
  return readdirSync(BUILT_IN)
    .filter((file) => file.endsWith(".yaml"))
    .map((file) => basename(file, ".yaml"));
}

/** `profile` is a built-in name, or a path from `baseDir`. The result has a value for all that its driver needs. */
export function loadProfile(profile: string, baseDir: string): Profile {
  const own = readProfile(findProfile(profile, baseDir));
  return { ...readProfile(join(BUILT_IN, `${own.driver}.yaml`)), ...own };
}

function findProfile(profile: string, baseDir: string): string {
  if (/\/|\.(ya?ml|json)$/i.test(profile)) {
    const file = resolve(baseDir, profile);
    if (existsSync(file)) return file;
    throw new SettingError(["profile"], `The profile ${file} does not exist. Correct the path, or copy it there.`);
  }
  const names = profileNames();
  const name = names.find((known) => sameName(known, profile));
  if (name) return join(BUILT_IN, `${name}.yaml`);
  throw new SettingError(["profile"], `There is no profile ${show(profile)}. ${suggest(profile, names)}`);
}

function readProfile(file: string): Profile {
  return readYamlFile(file, (content) => {
    const [typed] = takeField(asFields(content), "driver");
    if (typeof typed !== "string") {
      throw new SettingError(["driver"], `A profile needs "driver:" with one of: ${DRIVERS.join(", ")}.`);
    }
    const driver = DRIVERS.find((known) => known === typed.toLowerCase());
    if (!driver) throw new SettingError(["driver"], `There is no driver ${show(typed)}. ${suggest(typed, DRIVERS)}`);
    return { ...checkFields(profileSchema(driver), content), driver };
  });
}
