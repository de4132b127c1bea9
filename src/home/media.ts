import { existsSync, readdirSync, readFileSync, realpathSync, statfsSync, statSync } from "node:fs";
import { totalmem } from "node:os";
import { basename, dirname, join } from "node:path";
import { mountOf } from "./mounts.js";

/** What a file is finally stored on. `memory` is a description, and `disk` is a whole disk's folder in /sys. */
export type Medium = { memory: string } | { disk: string };

/** The file systems in memory, by the type that statfs gives. */
const MEMORY_FILE_SYSTEMS = new Map([
  [0x01021994, "tmpfs"],
  [0x858458f6, "ramfs"],
]);
const OVERLAY = 0x794c7630;
const MEMORY_DISKS = /^(zram|ram)\d+$/;
const TMPFS_ENTRY_BYTES = 20;
/** Limits the search, because a mount that hides the file it is made from seems to be stored on itself. */
const MAX_LAYERS = 8;

/** Where what is written at `path` goes, through overlays, partitions, volumes and loop devices. Empty if unknown. */
export function mediaUnder(path: string, depth = 0): Medium[] {
  if (depth > MAX_LAYERS) return [];
  try {
    const type = Number(BigInt.asUintN(32, statfsSync(path, { bigint: true }).type));
    const memory = MEMORY_FILE_SYSTEMS.get(type);
    if (memory) return [{ memory }];
    return type === OVERLAY ? underOverlay(path, depth) : underDevice(deviceOf(path), depth);
  } catch (error) {
    // The path, /proc or /sys is missing or closed to this user.
    if ((error as NodeJS.ErrnoException).syscall) return [];
    throw error;
  }
}

export function isRemovable(disk: string): boolean {
  // Many sticks, and all USB disks and SD cards, say that they are not removable.
  return attribute(disk, "removable") === "1" || /\/usb\d+\//.test(disk) || attribute(disk, "device/type") === "SD";
}

function underOverlay(path: string, depth: number): Medium[] {
  const mount = mountOf(path);
  const upper = mount?.options.get("upperdir");
  if (!mount || upper === undefined) return [];
  if (mount.options.has("volatile") || mount.options.get("fsync") === "volatile")
    return [{ memory: "an overlay that never syncs" }];
  // The upper folder's path is the one that the mounting process saw. Here it may be missing, or be another folder.
  const isVisible = existsSync(upper) && statfsSync(upper).blocks === statfsSync(path).blocks;
  const media = isVisible ? mediaUnder(upper, depth + 1) : [];
  if (media.length === 0) return looksLikeMemory(mount.point) ? [{ memory: "an overlay in memory" }] : [];
  return media.map((medium) => ("memory" in medium ? { memory: `an overlay on ${medium.memory}` } : medium));
}

/** An overlay's top folder shows its upper layer's figures, even when that layer was left behind in the initramfs. */
function looksLikeMemory(top: string): boolean {
  const { blocks, bsize, bfree, bavail } = statfsSync(top);
  const folder = statSync(top);
  return (
    blocks * bsize <= totalmem() && bfree === bavail && folder.blocks === 0 && folder.size % TMPFS_ENTRY_BYTES === 0
  );
}

/** Btrfs and FUSE give their files a device number that is no disk's. */
function deviceOf(path: string): string {
  const own = folderOf(statSync(path, { bigint: true }).dev);
  return existsSync(own) ? own : folderOf(statSync(mountOf(path)?.source ?? "", { bigint: true }).rdev);
}

/** The major and minor numbers are packed as glibc's makedev does it. */
const folderOf = (device: bigint): string =>
  `/sys/dev/block/${(device >> 8n) & 0xfffn}:${(device & 0xffn) | ((device >> 12n) & 0xffffff00n)}`;

function underDevice(link: string, depth: number): Medium[] {
  const device = realpathSync(link);
  const disk = existsSync(join(device, "partition")) ? dirname(device) : device;
  if (MEMORY_DISKS.test(basename(disk))) return [{ memory: `the RAM disk ${basename(disk)}` }];
  const image = attribute(disk, "loop/backing_file");
  if (image !== undefined) return mediaUnder(image, depth + 1);
  const folder = join(disk, "slaves");
  const parts = existsSync(folder) ? readdirSync(folder) : [];
  return parts.length > 0 ? parts.flatMap((name) => underDevice(join(folder, name), depth)) : [{ disk }];
}

function attribute(disk: string, name: string): string | undefined {
  const file = join(disk, name);
  return existsSync(file) ? readFileSync(file, "utf8").trimEnd() : undefined;
}
