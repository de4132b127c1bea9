import { existsSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { isProfilePath } from "../../../firmware-bridge/profiles/profile-files.js";
import { readSetting, type SettingInfo } from "../../../firmware-bridge/profiles/setting-info.js";
import { show, type Fields } from "../../../firmware-bridge/settings/fields.js";
import { settleDevice } from "../../config/serial-ports.js";

export type Assignment = [name: string, text: string];

export function splitAssignment(word: string): Assignment {
  const [, name, text] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
  if (name === undefined)
    throw new Error(`${show(word)} is not name=value. Write it like keyUpMs=400, with no spaces.`);
  if (text!.trim() === "")
    throw new Error(`${name} has no value. Give one after "=", or use "link set --unset ${name}".`);
  return [name.trim(), text!];
}

/** Typed values under their right names, and what to tell the person about them. */
export function readAssignments(
  settings: SettingInfo[],
  assignments: Assignment[],
): { fields: Fields; notes: string[] } {
  const fields: Fields = {};
  const notes: string[] = [];
  for (const [typed, text] of assignments) {
    const [name, value] = readSetting(settings, typed, text);
    if (name in fields) throw new Error(`${name} is given twice. Remove one of them.`);
    fields[name] = value;
    if (name !== "device") continue;
    const { path: device, note } = settleDevice(String(fields.device));
    fields.device = device;
    if (note) notes.push(note);
  }
  return { fields, notes };
}

/** A path on the command line starts at the working directory, and one in wilco.yaml at the home. */
export function profileFromHome(typed: string, home: string): string {
  if (!isProfilePath(typed) || (!existsSync(typed) && existsSync(resolve(home, typed)))) return typed;
  const fromHome = relative(home, resolve(typed));
  if (fromHome.startsWith("..") || isAbsolute(fromHome)) return resolve(typed);
  return isProfilePath(fromHome) ? fromHome : `./${fromHome}`;
}
