import { existsSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, parse, resolve } from "node:path";
import { show } from "../settings/fields.js";
import { sameName, suggest } from "../settings/names.js";
import { FileError, SettingError } from "../settings/setting-error.js";

export interface ProfileFile {
  name: string;
  file: string;
  builtIn: boolean;
}

// By the package's own name, which resolves alike from the sources and from dist/.
const BUILT_IN = join(dirname(createRequire(import.meta.url).resolve("wilco-gateway/package.json")), "hw-profiles");

export const isProfilePath = (profile: string): boolean => /[/\\]|\.(ya?ml|json)$/i.test(profile);

/** The profiles that have a name: those in `home`/profiles, which come first, and the built-in ones. */
export function profileFiles(home?: string): ProfileFile[] {
  return [...(home === undefined ? [] : filesIn(resolve(home, "profiles"))), ...filesIn(BUILT_IN)];
}

function filesIn(folder: string): ProfileFile[] {
  return namesIn(folder)
    .filter((file) => /^[^.].*\.ya?ml$/i.test(file))
    .map((file) => profileAt(join(folder, file)))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

function namesIn(folder: string): string[] {
  try {
    return existsSync(`${folder}/`) ? readdirSync(folder) : [];
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new FileError(`Cannot read ${folder} (${code}). Check that it is a folder that this user may read.`);
  }
}

const profileAt = (file: string): ProfileFile => ({
  name: parse(file).name,
  file,
  builtIn: dirname(file) === BUILT_IN,
});

/** `profile` is the name of one of `named`, or a path from `baseDir`. A fault is laid at the setting `key`. */
export function findProfile(profile: string, named: ProfileFile[], baseDir: string, key: string): ProfileFile {
  if (isProfilePath(profile)) {
    const file = resolve(baseDir, profile.replaceAll("\\", "/"));
    if (existsSync(file)) return profileAt(file);
    const meant = named.find(({ name }) => sameName(name, parse(file).name));
    const advice = meant ? `Did you mean "${meant.name}"?` : "Correct the path, or copy it there.";
    throw new SettingError([key], `The profile ${file} does not exist. ${advice}`);
  }
  const [found, twin] = named.filter(({ name }) => sameName(name, profile));
  if (found && twin && !twin.builtIn) {
    throw new SettingError([key], `${found.file} and ${twin.file} both go by ${show(profile)}. Rename one of them.`);
  }
  if (found) return found;
  const names = [...new Set(named.map(({ name }) => name))];
  throw new SettingError([key], `There is no profile ${show(profile)}. ${suggest(profile, names)}`);
}
