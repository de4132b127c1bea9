import { resolve } from "node:path";
import { familyOf } from "../../../firmware-bridge/families.js";
import { realDevice } from "../../../firmware-bridge/link/device-names.js";
import { describeProfile, listProfiles, type ProfileInfo } from "../../../firmware-bridge/profiles/catalogue.js";
import { overlay } from "../../../firmware-bridge/profiles/profiles.js";
import { checkFields, takeField, type Fields } from "../../../firmware-bridge/settings/fields.js";
import { checkNewName, writtenLinks } from "../../config/config-edit.js";
import { listPorts } from "../../config/serial-ports.js";
import { table } from "../../terminal/table.js";
import { warn } from "../../terminal/terminal.js";
import { profileFromHome, readAssignments, splitAssignment, type Assignment } from "./assignments.js";
import type { Questions } from "./questions.js";

/** A link as far as it is known. */
export interface Draft {
  home: string;
  name: string;
  profile: ProfileInfo;
  fields: Fields;
}

const tell = (...lines: string[]): void => lines.forEach(warn);
const menu = (rows: string[][]): string[] => table(rows.map((row, index) => [`  ${index + 1}`, ...row]));

/** An answer is an entry's number, or stands for itself. */
function chosen(answer: string, entries: string[], what: string): string {
  const entry = /^\d*$/.test(answer) ? entries[Number(answer) - 1] : answer;
  if (entry !== undefined) return entry;
  throw new Error(`Give ${entries.length > 0 ? `a number from 1 to ${entries.length}, or ` : ""}${what}.`);
}

export function askProfile(questions: Questions, home: string): Promise<string> {
  const offered = listProfiles(home).filter(({ name }, index, all) => all.findIndex((p) => p.name === name) === index);
  const names = offered.map(({ name }) => name);
  tell(
    "Profiles:",
    ...menu(offered.map((each) => [each.name, "fault" in each ? each.fault : (each.description ?? "")])),
  );
  return questions.ask("Profile", (answer) => {
    const profile = profileFromHome(chosen(answer, names, "a profile's name or path"), home);
    describeProfile(profile, home);
    return profile;
  });
}

export function askName(questions: Questions, home: string, replace: boolean): Promise<string> {
  const usual = ["radio", "radio2", "radio3", "radio4"].find((name) => !(name in writtenLinks(home)));
  const take = (name: string): string => {
    checkNewName(home, name, replace);
    return name;
  };
  return questions.ask("Name for the link, such as vhf or lan", take, usual);
}

/** Asks for whatever neither the flags nor the profile give. */
export async function askMissing(questions: Questions, draft: Draft): Promise<void> {
  const { profile, fields } = draft;
  const has = (name: string): boolean => profile.settings.some((setting) => setting.name === name);
  const given = (name: string): boolean =>
    name in profile.values || Object.keys(fields).some((key) => key.split(".")[0] === name);
  if (!["device", "tcp", "listen", "peers", "multicast"].some(given)) {
    if (has("device")) await askPort(questions, draft, has("tcp"));
    else if (has("tcp")) await askSetting(questions, draft, "tcp");
    else if (has("listen")) await askSetting(questions, draft, "listen", "0.0.0.0:4700");
    if (has("peers")) await askSetting(questions, draft, "peers", "none");
    const baud = profile.values.baud as number | undefined;
    if ("device" in fields && baud !== undefined && !("baud" in fields)) {
      await askSetting(questions, draft, "baud", String(baud));
      if (fields.baud === baud) delete fields.baud;
    }
  }
  const { tcp } = profile.values;
  if (questions.asked && typeof tcp === "string" && !("tcp" in fields || "device" in fields)) {
    await askSetting(questions, draft, "tcp", tcp);
    if (fields.tcp === tcp) delete fields.tcp;
  }
  for (const name of profile.needs) if (!given(name)) await askSetting(questions, draft, name);
}

export function askOthers(questions: Questions, draft: Draft): Promise<void> {
  const rig = draft.profile.settings.find(({ name }) => name === "rig");
  if (rig && !Object.keys(draft.fields).some((name) => name.startsWith("rig"))) {
    const does = rig.parts?.some(({ name }) => name === "keying") ? "key and tune" : "tune";
    tell(
      `For Hamlib's rigctld to ${does} the radio, give: rig.address=127.0.0.1:4532 rig.frequencyHz=HZ rig.mode=MODE`,
    );
  }
  return askChanges(questions, draft, "Other settings as name=value, or Enter to save");
}

export function askChanges(questions: Questions, draft: Draft, question: string): Promise<void> {
  return questions.ask(question, (answer) => {
    // A value may hold spaces, so a new setting starts only where a name and "=" follow one.
    const words = answer.split(/\s+(?=[\w.-]+=)/).filter((word) => word !== "");
    accept(draft, words.map(splitAssignment));
  });
}

export function askSetting(questions: Questions, draft: Draft, name: string, usual?: string): Promise<void> {
  const { description, choices } = draft.profile.settings.find((setting) => setting.name === name)!;
  tell(`${description}${choices ? ` One of: ${choices.join(", ")}.` : ""}`);
  const take = (answer: string): void => {
    if (usual !== "none" || answer !== usual) accept(draft, [[name, answer]]);
  };
  return questions.ask(name, take, usual);
}

function askPort(questions: Questions, draft: Draft, orTcp: boolean): Promise<void> {
  const ports = listPorts();
  const rows = ports.map(({ path, device, console }) => {
    const user = userOf(draft, path);
    const notes = [path !== device && `now ${device}`, console && "the system console", user && `taken by ${user}`];
    return [path, notes.filter(Boolean).join(", ")];
  });
  tell(
    ...(rows.length > 0 ? ["Serial ports:", ...menu(rows)] : ["No serial port was found. Is the cable plugged in?"]),
  );
  const what = `a port's path${orTcp ? ", or HOST:PORT of a modem on the network" : ""}`;
  const paths = ports.map(({ path }) => path);
  return questions.ask(`Port (${ports.length > 0 ? "a number, " : ""}${what})`, (answer) => {
    const port = chosen(answer, paths, what);
    if (orTcp && /^[^/]*[:.][^/]*$/.test(port)) return accept(draft, [["tcp", port]]);
    if (!/\/|^(tty|com\d)/i.test(port)) throw new Error(`Give ${what}.`);
    const user = userOf(draft, resolve(port));
    if (user) throw new Error(`Link "${user}" already uses this port. Choose another.`);
    accept(draft, [["device", port]]);
  });
}

function userOf({ home, name }: Draft, port: string): string | undefined {
  const [user] =
    Object.entries(writtenLinks(home)).find(([other, link]) => {
      const [device] = takeField({ ...(link as Fields) }, "device");
      return other !== name && typeof device === "string" && realDevice(resolve(home, device)) === realDevice(port);
    }) ?? [];
  return user;
}

/** Takes all of the values or, if one is wrong in itself, none. */
function accept(draft: Draft, assignments: Assignment[]): void {
  const { fields, notes } = readAssignments(draft.profile.settings, assignments);
  const schema = familyOf(draft.profile.driver).settings;
  checkFields(schema.partial(), Object.fromEntries(Object.entries(fields).filter(([name]) => name in schema.shape)));
  tell(...notes);
  overlay(draft.fields, fields);
}
