import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { describeProfile, type ProfileInfo } from "../../firmware-bridge/profiles/catalogue.js";
import { isProfilePath } from "../../firmware-bridge/profiles/profile-files.js";
import { profileNames } from "../../firmware-bridge/profiles/profiles.js";
import { readSetting, type SettingInfo } from "../../firmware-bridge/profiles/setting-info.js";
import { asFields, show, takeField, type Fields } from "../../firmware-bridge/settings/fields.js";
import { sameName } from "../../firmware-bridge/settings/names.js";
import { orSettingError, SettingError, under } from "../../firmware-bridge/settings/setting-error.js";
import { Refusal } from "../../protocol/api/errors.js";
import type { LinkChange, LinkCheck, ProfileListing, SettingField } from "../../protocol/api/link-types.js";
import type { WrittenLink } from "../../protocol/api/link-types.js";
import { orUndefined } from "../common/or-undefined.js";
import { addLink, checkNewName, removeLink, withChanges, writtenLinks } from "./config-edit.js";
import { checkLinks } from "./config-links.js";

// A link as a form sees it: a flat list of settings, each as text.

/** Lists the profiles. It reads one in each turn of the event loop, so that the links are not delayed. */
export async function profileListings(home: string): Promise<ProfileListing[]> {
  const listings: ProfileListing[] = [];
  for (const name of refusing(() => profileNames(home))) {
    await nextTurn();
    const profile = orSettingError(() => describeProfile(name, home));
    listings.push(
      profile instanceof SettingError
        ? { name, fault: profile.message, settings: [] }
        : { ...listingOf(profile), name },
    );
  }
  return listings;
}

export function readLink(home: string, link: string): WrittenLink {
  return refusing(() => {
    const links = writtenLinks(home);
    if (!Object.hasOwn(links, link)) throw new Refusal("unknown_link", `wilco.yaml has no link ${show(link)}.`);
    const [name, own] = takeField(asFields(links[link]), "profile");
    const profile = describeProfile(String(name), home);
    return {
      link,
      profile: { ...listingOf(profile), name: String(name) },
      settings: textsOf(profile.settings, own),
      revision: revisionOf(links[link]),
    };
  });
}

export function checkLinkChange(home: string, change: LinkChange): LinkCheck {
  const error = orSettingError(() => {
    const fields = fieldsOf(home, change);
    const others = Object.entries(writtenLinks(home)).filter(([name]) => name !== change.link);
    under(["links"], () => checkLinks({ ...Object.fromEntries(others), [change.link]: fields }, home));
  });
  if (!error) return {};
  const [, link, ...steps] = error.path;
  const setting = steps.filter((step) => typeof step === "string").join(".");
  return { fault: { setting: (link === change.link && setting) || undefined, message: error.message } };
}

export function saveLinkChange(home: string, change: LinkChange): void {
  refusing(() => addLink(home, change.link, fieldsOf(home, change), { replace: true }));
}

export function removeWrittenLink(home: string, link: string): void {
  refusing(() => removeLink(home, link));
}

function refusing<T>(work: () => T): T {
  const result = orSettingError(work);
  if (result instanceof SettingError) throw new Refusal("bad_config", result.message);
  return result;
}

const revisionOf = (written: unknown): string =>
  createHash("sha256").update(JSON.stringify(written)).digest("hex").slice(0, 16);

function listingOf({ name, description, tested, settings, needs }: ProfileInfo): ProfileListing {
  const fields = settings.flatMap((setting): SettingField[] => {
    if (!setting.parts) return [fieldOf(setting, setting.value, needs.includes(setting.name))];
    return setting.parts.map((part) => ({
      ...fieldOf(part, takeField(asFields(setting.value), part.name)[0] ?? (setting.value && part.default), false),
      name: `${setting.name}.${part.name}`,
      description: part.description || setting.description,
    }));
  });
  return { name, description, tested, settings: fields };
}

function fieldOf(setting: SettingInfo, value: unknown, required: boolean): SettingField {
  const { name, description, type, minimum, maximum } = setting;
  const choices = type === "boolean" ? ["true", "false"] : setting.choices?.map(String);
  const inherited = value === undefined ? undefined : textOf(value);
  return { name, description, type, required, choices, minimum, maximum, inherited };
}

function textOf(value: unknown): string {
  const isWord = (entry: unknown): boolean => typeof entry === "string" && /^[\w.:-]+$/.test(entry);
  if (Array.isArray(value) && value.length > 0 && value.every(isWord)) return value.join(", ");
  return typeof value === "string" && value !== "" ? value : JSON.stringify(value);
}

function textsOf(settings: SettingInfo[], fields: Fields, prefix = ""): Record<string, string> {
  const entries = Object.entries(fields).flatMap(([key, value]): [string, string][] => {
    const { name = key, parts } = settings.find((setting) => sameName(setting.name, key)) ?? {};
    if (!parts || typeof value !== "object") return [[prefix + name, textOf(value)]];
    return Object.entries(textsOf(parts, asFields(value), `${name}.`));
  });
  return Object.fromEntries(entries);
}

/** Returns the link as it is to be written. */
function fieldsOf(home: string, { link, profile, settings, revision }: LinkChange): Fields {
  const links = writtenLinks(home);
  const written = Object.hasOwn(links, link) ? links[link] : undefined;
  if (revision === undefined) checkNameIsFree(home, link, Object.keys(links));
  else if (written === undefined || revisionOf(written) !== revision)
    throw new SettingError([], `Link ${show(link)} has changed in wilco.yaml since it was read. Read it again.`);
  return under(["links", link], () => {
    const [oldProfile, old] = takeField(asFields(written), "profile");
    // Paths are refused, because a caller that could name any file would learn its contents from the errors.
    if (profile !== oldProfile && isProfilePath(profile))
      throw new SettingError(["profile"], "Choose a profile by its name. Put your own in the home's profiles folder.");
    const fields = valuesOf(home, profile, settings, old);
    const { device } = fields;
    if (typeof device === "string" && device !== takeField(old, "device")[0]) checkIsDevice(resolve(home, device));
    return fields;
  });
}

function checkNameIsFree(home: string, link: string, taken: string[]): void {
  const fault = (message: string): Error => new SettingError(["links", link, "link"], message);
  if (taken.some((name) => name.toLowerCase() === link.toLowerCase()))
    throw fault(`There is already a link ${show(link)}. Choose another name.`);
  try {
    checkNewName(home, link);
  } catch (error) {
    throw fault((error as Error).message);
  }
}

/** Turns the form's texts into settings. A setting whose text is unchanged keeps exactly the value that it had. */
function valuesOf(home: string, profile: string, texts: Record<string, string>, old: Fields): Fields {
  const { settings } = describeProfile(profile, home);
  const changes: Fields = { profile };
  const given: Record<string, string> = {};
  for (const [typed, text] of Object.entries(texts).filter(([, each]) => each.trim() !== "")) {
    const [name, value] = readSetting(settings, typed, text);
    changes[name] = value;
    given[name] = text;
  }
  const fields = withChanges(home, {}, changes);
  const before = textsOf(settings, old);
  const names = Object.keys({ ...before, ...given });
  for (const name of Object.keys(fields).filter((each) => each !== "profile")) {
    const own = names.filter((each) => each.split(".")[0] === name);
    if (own.every((each) => before[each] === given[each])) fields[name] = takeField(old, name)[0];
  }
  return fields;
}

/** Throws unless the path is a device. A missing path under /dev is accepted, since the device may be unplugged. */
function checkIsDevice(path: string): void {
  const isDevice = orUndefined(() => statSync(path).isCharacterDevice()) ?? path.startsWith("/dev/");
  if (!isDevice) throw new SettingError(["device"], "device must be a serial port, such as /dev/ttyUSB0.");
}
