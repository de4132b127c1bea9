import { existsSync } from "node:fs";
import { socketPathFault } from "../../../protocol/api/socket-path.js";
import { parseFill, sameBytes, type Fill } from "../../../protocol/fill.js";
import { fileError } from "../../common/files.js";
import { orUndefined } from "../../common/or-undefined.js";
import { clearCarriedFill } from "../../home/carried-fill.js";
import { readFill, stationName } from "../../home/fill-file.js";
import { lockHome } from "../../home/home-lock.js";
import { homePaths } from "../../home/home.js";
import { installFill, makeHome, retire } from "../../home/install-fill.js";
import { parseKeyFileAt } from "../../home/key-files.js";
import { openLmdbStore } from "../../store/lmdb-store.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import { shellWord } from "../../terminal/units.js";
import type { StationOptions } from "../support/station.js";

const STORE_BYTES = 1024 ** 3;

interface LoadOptions extends StationOptions {
  force?: boolean;
  keep?: boolean;
}

export async function fillLoad(file: string, { home, force, keep, json }: LoadOptions): Promise<void> {
  const fill = parseKeyFileAt(
    file,
    parseFill,
    'Give the file named "fill" in the station\'s folder, or copy it again.',
  );
  prepareHome(home);
  const lock = await lockHome(home, `A gateway is running on ${home}. Stop it, then load the fill.`);
  let retired: string | undefined;
  try {
    const conflict = await conflictIn(home, fill);
    if (conflict && !force) {
      throw new Error(`${home} holds ${conflict}. To set its fill and store aside and load this one, add --force.`);
    }
    if (conflict) retired = retire(home);
    installFill(home, fill);
  } finally {
    await lock.release();
  }
  const [name, { version }] = [stationName(fill), fill.roster];
  const { outcome, text } = clearCarriedFill(file, home, keep ?? false);
  if (outcome === "failed") warn(text);
  if (json) return printJson({ name, version, home, retired, copy: outcome });
  await print(
    `Loaded the fill of ${name}, with roster ${version}.`,
    ...(retired ? [`What was here before is in ${retired}.`] : []),
    `To attach a radio: wilco link add --home ${shellWord(home)}`,
    ...(outcome === "failed" ? [] : [text]),
  );
}

function prepareHome(home: string): void {
  const fault = socketPathFault(homePaths(home).socket);
  if (fault) throw new Error(fault);
  try {
    makeHome(home);
  } catch (error) {
    throw fileError(`Cannot make ${home}`, error, "Choose another --home.");
  }
}

/** What loading would lose, in words. */
async function conflictIn(home: string, fill: Fill): Promise<string | undefined> {
  const paths = homePaths(home);
  const present = orUndefined(() => readFill(paths.fill));
  if (!present) {
    if (existsSync(paths.store))
      return (await opens(paths.store, fill)) ? undefined : "a store that this fill cannot open";
    return existsSync(paths.fill) ? "a fill that cannot be read" : undefined;
  }
  const name = stationName(present);
  if (!sameBytes(present.roster.net, fill.roster.net)) return `the fill of ${name} in another net`;
  if (present.station !== fill.station) return `the fill of another station, ${name}`;
  const { version } = present.roster;
  if (version > fill.roster.version) return `a newer fill of ${name}, with roster ${version}`;
  return sameBytes(present.storeKey, fill.storeKey) ? undefined : `the fill of an earlier box of ${name}`;
}

async function opens(path: string, fill: Fill): Promise<boolean> {
  const store = await openLmdbStore({ path, fill, maxBytes: STORE_BYTES }).catch(() => undefined);
  await store?.close();
  return store !== undefined;
}
