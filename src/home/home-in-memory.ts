import { existsSync, readlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "../common/or-undefined.js";
import { homePaths } from "./home.js";
import { mediaUnder } from "./media.js";

export interface InMemory {
  cause: string;
  cure: string;
}

/** A gateway that must have a disk has none. Starting it again would not help. */
export class DiskRequired extends Error {}

/** Undefined unless the home or its store is known to lose what it holds with the power. */
export function homeInMemory(home: string): InMemory | undefined {
  const { store } = homePaths(home);
  for (const path of [home, store, join(store, "data.mdb")]) {
    const medium = mediaUnder(existsSync(path) ? path : folderFor(path)).find((each) => "memory" in each);
    if (!medium) continue;
    return {
      cause: `${path} is on ${medium.memory}, so accepted messages would be lost with the power.`,
      cure: `Stop the gateway, copy what is in ${path} to a partition of a real disk, and mount that in its place.`,
    };
  }
  return undefined;
}

/** Where a missing file would be made. A link into memory points at nothing after a power cut. */
function folderFor(missing: string): string {
  let path = orUndefined(() => resolve(dirname(missing), readlinkSync(missing))) ?? missing;
  while (!existsSync(path)) path = dirname(path);
  return path;
}
