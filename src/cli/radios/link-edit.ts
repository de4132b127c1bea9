import { loadProfile } from "../../../firmware-bridge/profiles/profiles.js";
import { describeSettings } from "../../../firmware-bridge/profiles/setting-info.js";
import { takeField, type Fields } from "../../../firmware-bridge/settings/fields.js";
import { sameName } from "../../../firmware-bridge/settings/names.js";
import { configOf, removeLink, setLink, writtenLink } from "../../config/config-edit.js";
import { warn } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";
import { profileFromHome, readAssignments, splitAssignment } from "./assignments.js";
import { applyChange } from "./running-gateway.js";

export async function linkSet(
  name: string,
  words: string[],
  options: StationOptions & { unset?: string[] },
): Promise<void> {
  const { home, unset = [] } = options;
  const [oldProfile] = takeField({ ...(writtenLink(home, name) as Fields) }, "profile");
  if (words.length + unset.length === 0)
    throw new Error(`Say what to change, as in "wilco link set ${name} keyUpMs=400".`);
  const assignments = words.map(splitAssignment);
  const both = unset.find((each) => assignments.some(([key]) => sameName(key, each)));
  if (both) throw new Error(`${both} is both set and unset. Choose one.`);
  const typed = assignments.findLast(([key]) => sameName(key, "profile"))?.[1];
  const profile = typed === undefined ? oldProfile : profileFromHome(typed, home);
  if (typeof profile !== "string") throw new Error(`Link "${name}" has no profile. Give it one with profile=NAME.`);
  const { fields, notes } = readAssignments(
    describeSettings(loadProfile(profile, home).driver),
    assignments.filter(([key]) => !sameName(key, "profile")),
  );
  setLink(home, name, { profile, ...Object.fromEntries(unset.map((key) => [key, null])), ...fields });
  notes.forEach(warn);
  await applyChange(home, name, `Link ${name} is saved in ${configOf(home)}.`, options.json);
}

export async function linkRemove(name: string, { home, json }: StationOptions): Promise<void> {
  removeLink(home, name);
  await applyChange(home, name, `Link ${name} is removed from ${configOf(home)}.`, json);
}
