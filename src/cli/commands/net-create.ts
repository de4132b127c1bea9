import { randomBytes } from "node:crypto";
import { lstatSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { counted } from "../../../protocol/api/units.js";
import { createNet, formatAuthority } from "../../../protocol/authority.js";
import { syncPath, writeFileAtomic } from "../../common/files.js";
import { splitNames } from "../../common/names.js";
import { HOME_MODE, PRIVATE_FILE_MODE } from "../../home/home.js";
import { installFill } from "../../home/install-fill.js";
import { print, printJson } from "../../terminal/terminal.js";
import { shellWord } from "../../terminal/units.js";

interface NetCreateOptions {
  stations: string[];
  group?: string[];
  json?: boolean;
}

type Net = ReturnType<typeof createNet>;

export async function netCreate(dir: string, { stations, group = [], json }: NetCreateOptions): Promise<void> {
  const net = createNet({ stations, groups: readGroups(group) }, randomBytes);
  const authority = join(dir, "authority");
  const homes = [...net.fills.keys()].map((name) => [name, join(dir, name)] as const);
  try {
    const taken = [authority, ...homes.map(([, home]) => home)].find(exists);
    if (taken) throw new Error(`${taken} exists already, and a net's keys are never overwritten`);
    write(dir, net);
  } catch (error) {
    throw new Error(`Cannot create the net: ${(error as Error).message}. Choose another folder.`, { cause: error });
  }
  if (json) return printJson({ authority, homes: Object.fromEntries(homes) });
  const first = homes[0]?.[1] ?? dir;
  await print(
    `Created a net of ${counted(homes.length, "station")} in ${dir}. Next:`,
    `  1. Give each station a link, here or on its box: wilco link add --home ${shellWord(first)}`,
    "  2. Move each station's folder to its box. The fill in it holds that station's secret keys.",
    `  3. Start each gateway: wilco run --home ${shellWord(first)}`,
    `Keep ${authority} safe and off the boxes. It is the key that signs the list of members.`,
  );
}

const exists = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function readGroups(options: string[]): Record<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const option of options) {
    const [, name, list = ""] = /^([^=]+)=(.*)$/.exec(option) ?? [];
    const members = splitNames(list);
    if (!name || members.length === 0) throw new Error(`--group ${option} needs a name and members: coy=alpha,bravo.`);
    if (groups.has(name.trim())) throw new Error(`Group "${name}" is given twice. List its members in one --group.`);
    groups.set(name.trim(), members);
  }
  return Object.fromEntries(groups);
}

/** All of the net or none of it. Making a home fails if it exists, so two runs at once cannot mix their keys. */
function write(dir: string, net: Net): void {
  const made: string[] = [];
  mkdirSync(dir, { recursive: true });
  try {
    for (const [name, fill] of net.fills) {
      const home = join(dir, name);
      mkdirSync(home, HOME_MODE);
      made.push(home);
      installFill(home, fill);
    }
    writeFileAtomic(join(dir, "authority"), formatAuthority(net.authority), PRIVATE_FILE_MODE);
  } catch (error) {
    for (const home of made) rmSync(home, { recursive: true, force: true });
    throw error;
  }
  syncPath(dirname(resolve(dir)));
}
