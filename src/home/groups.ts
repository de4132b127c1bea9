import { spawnSync } from "node:child_process";

/** chown takes the highest number to mean "no change". */
const MAX_GID = 2 ** 32 - 2;

/** The number of a Unix group, or undefined if this box has none of that name. A number needs no entry. */
export function groupId(group: string): number | undefined {
  if (/^\d+$/.test(group)) return Number(group) <= MAX_GID ? Number(group) : undefined;
  const entry = spawnSync("getent", ["group", group], { encoding: "utf8", timeout: 5000 }).stdout ?? "";
  const gid = /^[^:]*:[^:]*:(\d+):/.exec(entry)?.[1];
  return gid === undefined ? undefined : Number(gid);
}
