import { spawnSync } from "node:child_process";
import { statSync, type Stats } from "node:fs";
import { orUndefined } from "../common/or-undefined.js";

export const READ = 4;
export const WRITE = 2;

/** A user of this box. It may not be the one who runs this command. */
export interface Account {
  uid: number;
  name: string;
  groups: number[];
}

const output = (program: string, ...args: string[]): string =>
  spawnSync(program, args, { encoding: "utf8" }).stdout?.trim() ?? "";

export function accountOf(uid: number): Account {
  const groups = output("id", "-G", String(uid)).split(" ").filter(Boolean).map(Number);
  return { uid, name: output("id", "-nu", String(uid)) || String(uid), groups };
}

export const groupName = (gid: number): string => output("getent", "group", String(gid)).split(":")[0] || String(gid);

/** By the file's mode. True of a file that is not there, which is another fault. */
export function may(account: Account, path: string, rights: number): boolean {
  const stats = statOf(path);
  if (!stats || account.uid === 0) return true;
  const shift = stats.uid === account.uid ? 6 : account.groups.includes(stats.gid) ? 3 : 0;
  return ((stats.mode >> shift) & rights) === rights;
}

/** Undefined for what is absent or out of this user's reach. */
export const statOf = (path: string): Stats | undefined => orUndefined(() => statSync(path));
