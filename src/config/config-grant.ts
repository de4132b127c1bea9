import { asFields, type Fields } from "../../firmware-bridge/settings/fields.js";
import { sameName } from "../../firmware-bridge/settings/names.js";
import { readYamlFile } from "../../firmware-bridge/settings/yaml-file.js";
import { checkOnThisBox } from "./config-applications.js";
import { configOf } from "./config-edit.js";
import { rewriteConfig } from "./config-file.js";
import { checkConfig } from "./config.js";

/** Adds an entry under `applications`. Returns false, and changes nothing, if that name has one. */
export function addApplication(home: string, name: string, entry: Fields): boolean {
  const { content, heading, written } = read(home);
  if (Object.hasOwn(written, name)) return false;
  const wanted = { ...content, [heading]: { ...written, [name]: entry } };
  checkOnThisBox(checkConfig(wanted, home).applications, home);
  rewriteConfig(configOf(home), wanted);
  return true;
}

export function removeApplication(home: string, name: string): void {
  const { content, heading, written } = read(home);
  const rest = Object.keys(written).length > 1 ? { ...written, [name]: undefined } : undefined;
  rewriteConfig(configOf(home), { ...content, [heading]: rest });
}

function read(home: string): { content: Fields; heading: string; written: Fields } {
  return readYamlFile(configOf(home), (text) => {
    // A fault that is there already gets its line number.
    checkConfig(text, home);
    const content = asFields(text);
    const heading = Object.keys(content).find((key) => sameName(key, "applications")) ?? "applications";
    return { content, heading, written: asFields(content[heading]) };
  });
}
