import { existsSync, readlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "../common/or-undefined.js";
import { homePaths } from "./home.js";
import { mediaUnder } from "./media.js";

export interface InMemory {
  cause: string;
  cure: string;
}

/** The gateway was told to require a disk, and its home is in memory. A restart would not help. */
export class DiskRequired extends Error {}

/** Says why the home or its store would be lost in a power cut. Returns undefined unless that is known to be so. */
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

/**
 * The folder in which a missing file would be made. It follows a dangling link, as one into memory is after a power
 * cut.
 */
function folderFor(missing: string): string {
  let path = orUndefined(() => resolve(dirname(missing), readlinkSync(missing))) ?? missing;
  while (!existsSync(path)) path = dirname(path);
  return path;
}
