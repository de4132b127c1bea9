import { existsSync } from "node:fs";
import { relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { loadLayers } from "../../firmware-bridge/profiles/profiles.js";
import { readText, readYamlFile } from "../../firmware-bridge/settings/yaml-file.js";
import { orUndefined } from "../common/or-undefined.js";
import { homePaths } from "../home/home.js";
import type { HomeFiles } from "../home/install-fill.js";
import { listLinks } from "./config-edit.js";
import { checkConfig } from "./config.js";

/** Whether the folder has a wilco.yaml that says more than the starter does. */
export function hasSettings(folder: string): boolean {
  const { config } = homePaths(folder);
  const settings = orUndefined(() => readYamlFile(config, (content) => checkConfig(content, folder)));
  return existsSync(config) && !isDeepStrictEqual(settings, checkConfig({}, folder));
}

/** A station folder's wilco.yaml, after the profiles there that it uses. Throws the line of a fault in any of them. */
export function readCarriedConfig(folder: string): HomeFiles {
  const profiles = listLinks(folder)
    .flatMap(({ profile }) => loadLayers(profile, folder))
    .filter(({ builtIn, file }) => !builtIn && !relative(folder, file).startsWith("../"))
    .map(({ file }) => file);
  return new Map([...profiles, homePaths(folder).config].map((file) => [relative(folder, file), readText(file)]));
}
