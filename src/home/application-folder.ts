import { randomBytes } from "node:crypto";
import { chmodSync, lchownSync, lstatSync, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../common/or-undefined.js";
import { homePaths } from "./home.js";

/** Anybody may pass through, and only the gateway's user may list or change it. */
const APPS_MODE = 0o711;
/** The group may enter, but can put nothing there. */
const FOLDER_MODE = 0o750;
const OTHERS = { pass: 0o001, all: 0o007 };

export const applicationSocket = (home: string, name: string): string => join(home, "apps", name, "wilco.sock");

/** What Wilco keeps in a home, and an application's user must not read. */
export const privatePaths = (home: string): string[] => [...Object.values(homePaths(home)), join(home, "profiles")];

/** Lets other users pass through the home, once they have lost all rights to what Wilco keeps there. */
export function letOthersPass(home: string): void {
  for (const path of privatePaths(home)) {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    // Another user's file cannot be changed. `wilco doctor` names it.
    if (stats && !stats.isSymbolicLink() && stats.mode & OTHERS.all)
      orUndefined(() => chmodSync(path, stats.mode & 0o7777 & ~OTHERS.all));
  }
  const { mode } = statSync(home);
  if (!(mode & OTHERS.pass)) chmodSync(home, (mode & 0o7777) | OTHERS.pass);
}

/** Readies the folder of a socket, for a group. A folder that exists is kept, because a container may have it mounted. */
export function prepareFolder(socket: string, gid: number): void {
  const folder = dirname(socket);
  ensureFolder(dirname(folder), APPS_MODE);
  // It is shut first, so that an earlier group has no rights if the new one cannot be set.
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  if (stats?.gid !== gid || stats.uid !== process.getuid!() || !stats.isDirectory()) {
    ensureFolder(folder, 0o700);
    lchownSync(folder, process.getuid!(), gid);
  }
  chmodSync(folder, FOLDER_MODE);
}

/** Removes whatever has a socket's name. Root in a container can leave anything there, even what cannot be deleted. */
export function clearSocket(socket: string): void {
  if (!lstatSync(socket, { throwIfNoEntry: false })?.isDirectory()) return rmSync(socket, { force: true });
  renameSync(socket, `${socket}.${randomBytes(4).toString("hex")}.old`);
}

function ensureFolder(path: string, mode: number): void {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isDirectory()) throw new Error(`${path} is not a folder. Move it elsewhere`);
  if (!stats) mkdirSync(path, mode);
  if (!stats || (stats.mode & 0o7777) !== mode) chmodSync(path, mode);
}
