import { existsSync, lstatSync, readlinkSync, realpathSync, statSync, unlinkSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { fileFault, syncPath } from "../common/files.js";
import { homeInMemory } from "./home-in-memory.js";
import { homePaths } from "./home.js";
import { isRemovable, mediaUnder } from "./media.js";
import { mountOf } from "./mounts.js";
import { overwrite } from "./overwrite.js";

/** What became of the file that a fill was loaded from, and the sentences that say so. */
export interface Carried {
  outcome: "erased" | "kept" | "failed";
  text: string;
}

/** A disk that holds any of these is the box's own, even if it is a card or on USB. */
const SYSTEM = ["/", "/usr", "/var", "/boot", "/boot/efi", "/boot/firmware"];
/** Linux follows no more in one path. */
const MAX_LINKS = 40;
/** The image's provisioning leaves out a line that starts like this. */
const BY_HAND = "Erase the copy that you carried: it holds this station's secret keys.";

/** Erases the file if it is a spare copy on removable media. Call it only once the fill is installed in `home`. */
export function clearCarriedFill(file: string, home: string, keep: boolean): Carried {
  const kept = (text: string): Carried => ({ outcome: "kept", text });
  // A pipe has no path.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return kept(BY_HAND);
  const path = realpathSync.native(file);
  const isOwn = path === realpathSync.native(homePaths(home).fill);
  const owner = isOwn ? "this home's own fill" : [...namesOf(resolve(file)), path].map(ownerOf).find(Boolean);
  if (owner) return kept(`${file} is kept, since it is ${owner}.`);
  if (keep) return kept(`${file} is kept, as --keep asks. It holds this station's secret keys.`);
  if (!isOnRemovableMedia(path, home)) return kept(`${BY_HAND} ${file} is kept, since it is not on removable media.`);
  const inMemory = homeInMemory(home);
  if (inMemory) return kept(`${file} is kept, to be loaded again. ${inMemory.cause}`);
  if (statSync(path).nlink > 1) return kept(`${BY_HAND} ${file} is kept, since it is a hard link to another file.`);
  return erase(path);
}

const isLink = (path: string): boolean => existsSync(path) && lstatSync(path).isSymbolicLink();

function outermostLink(path: string): string | undefined {
  if (path === dirname(path)) return undefined;
  return outermostLink(dirname(path)) ?? (isLink(path) ? path : undefined);
}

/** The path, and what it becomes as each symbolic link in it is followed. A home may use the file by any of them. */
function namesOf(path: string, linksLeft = MAX_LINKS): string[] {
  const link = outermostLink(path);
  if (link === undefined || linksLeft === 0) return [path];
  return [path, ...namesOf(resolve(dirname(link), readlinkSync(link), relative(link, path)), linksLeft - 1)];
}

function ownerOf(path: string): string | undefined {
  const folder = dirname(path);
  if (basename(path).toLowerCase() !== "fill") return undefined;
  if (existsSync(join(dirname(folder), "authority"))) return "the authority's own copy";
  if (existsSync(homePaths(folder).store)) return "the key to the store beside it";
  // A stick may carry a fill beside wilco.yaml too, but not a link to one.
  return isLink(path) && existsSync(homePaths(folder).config) ? "another home's fill" : undefined;
}

function isOnRemovableMedia(path: string, home: string): boolean {
  const media = mediaUnder(path);
  if (media.length === 0) return false;
  const lowerLayers = mountOf("/")?.options.get("lowerdir")?.split(":") ?? [];
  const own = [...SYSTEM, ...lowerLayers, home, homePaths(home).store].flatMap((each) => mediaUnder(each));
  const isOwn = (disk: string): boolean => own.some((medium) => "disk" in medium && medium.disk === disk);
  return media.every((medium) => "disk" in medium && isRemovable(medium.disk) && !isOwn(medium.disk));
}

function erase(path: string): Carried {
  let state = "was NOT erased, and may still hold this station's secret keys";
  try {
    overwrite(path);
    state = "was overwritten, but not deleted";
    unlinkSync(path);
    syncPath(dirname(path));
    return { outcome: "erased", text: `Erased ${path} from the removable media.` };
  } catch (error) {
    return { outcome: "failed", text: `${path} ${state}: ${fileFault(error)}. Erase it yourself.` };
  }
}
