import { resolve } from "node:path";
import { attachmentOf, familyOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { loadLayers, loadProfile, takeProfile } from "../../firmware-bridge/profiles/profiles.js";
import { checkStationOwn, resolveSettings } from "../../firmware-bridge/profiles/resolve.js";
import { rigOf, serverAt } from "../../firmware-bridge/rig/rig-settings.js";
import { asFields, checkFields, show, takeField, type Fields } from "../../firmware-bridge/settings/fields.js";
import { isUnplaced, SettingError, under } from "../../firmware-bridge/settings/setting-error.js";
import { BLANK, blanksIn, commandToSet } from "./blanks.js";

export interface Strictness {
  /** A link with blanks is then checked as far as it can be, and left out of the result. */
  allowBlanks?: boolean;
}

const LINK_NAME = /^[a-z0-9][\w.-]{0,31}$/i;

/** The `links` section of wilco.yaml. Relative paths in it start at `home`. */
export function checkLinks(
  section: unknown,
  home: string,
  { allowBlanks }: Strictness = {},
): Map<string, LinkSettings> {
  const links = new Map<string, LinkSettings>();
  const users = new Map<string, string>();
  for (const [name, fields] of Object.entries(asFields(section))) {
    under([name], () => {
      const [profile, overrides] = splitLink(name, fields, home);
      const blanks = blanksIn(overrides);
      if (blanks.length > 0 && !allowBlanks) throw blankError(name, blanks);
      if (blanks.length > 0) return checkEachValue(profile, overrides, home);
      const settings = withDevicePath(resolveLink(profile, overrides, home), home);
      links.set(name, settings);
      const { exclusive, lacks } = attachmentOf(settings);
      if (lacks) throw new SettingError([], `Link "${name}" needs ${lacks}`);
      const claim = (setting: string, value: string, spelling = value): void => {
        const user = users.get(`${setting} ${spelling}`);
        if (user) throw new SettingError([setting], `Link "${user}" already uses ${value}. Give each link its own.`);
        users.set(`${setting} ${spelling}`, name);
      };
      if (exclusive) claim(exclusive.setting, exclusive.value);
      const rig = rigOf(settings);
      if (rig) claim("rig", rig.address, serverAt(rig.address));
    });
  }
  for (const [modem, settings] of links) {
    if (!("tcp" in settings) || settings.tcp === undefined) continue;
    // A modem would transmit the commands that are meant for rigctld.
    const user = users.get(`rig ${serverAt(settings.tcp)}`);
    const why = `${settings.tcp} is the modem of link "${modem}". Give the address of rigctld.`;
    if (user) throw new SettingError([user, "rig", "address"], why);
  }
  return links;
}

export function checkLinkName(name: string): void {
  if (LINK_NAME.test(name)) return;
  throw new SettingError([], `${show(name)} cannot name a link. Use up to 32 of a-z, 0-9, "-", "_" and ".".`);
}

function splitLink(name: string, fields: unknown, home: string): [profile: string, overrides: Fields] {
  checkLinkName(name);
  if (typeof fields !== "object") {
    throw new SettingError(
      [],
      `"${name}" stands where a link's name belongs. Indent settings under their link's name.`,
    );
  }
  return takeProfile(fields, `Link "${name}" needs "profile:" indented under it`, home);
}

function blankError(name: string, blanks: string[]): SettingError {
  const cure = `Replace ${BLANK} in the file, or run "${commandToSet(name, blanks)}".`;
  return new SettingError([blanks[0]!], `Link "${name}" still needs its ${blanks.join(" and ")}. ${cure}`);
}

/** Whether the values work together cannot be told while some are blank. */
function checkEachValue(profile: string, overrides: Fields, home: string): void {
  const given = Object.entries(overrides).filter(([, value]) => value !== BLANK);
  checkFields(familyOf(loadProfile(profile, home).driver).settings.partial(), Object.fromEntries(given));
}

function withDevicePath(settings: LinkSettings, home: string): LinkSettings {
  if (!("device" in settings) || settings.device === undefined) return settings;
  return { ...settings, device: resolve(home, settings.device) };
}

/**
 * Resolves a link's settings. If a wrong value comes from the user's own profile, the error names that file and line.
 */
function resolveLink(profile: string, overrides: Fields, home: string): LinkSettings {
  try {
    return checkStationOwn(resolveSettings(profile, overrides, home));
  } catch (error) {
    if (!isUnplaced(error)) throw error;
    const name = String(error.path[0]);
    if (name === "profile" || takeField(overrides, name)[0] !== undefined) throw error;
    const layer = loadLayers(profile, home).find(({ values }) => name in values);
    if (!layer || layer.builtIn) throw error;
    throw new SettingError(
      error.path,
      `${error.message} Its ${name} comes from ${layer.file}:${layer.lineOf([name])}.`,
    );
  }
}
