import { spawnSync } from "node:child_process";
import { expect } from "vitest";
import { WILCO } from "./paths.js";
import { start } from "./processes.js";
import { tempDir } from "./temp-dir.js";

const succeeds = (...args: string[]) => spawnSync("unshare", args).status === 0;
export const mayMount = succeeds("-rm", "mount", "-t", "tmpfs", "none", "/mnt");
/** A real file system on a loop device needs root. */
export const mayMountDisks = mayMount && process.getuid!() === 0 && spawnSync("losetup", ["-f"]).status === 0;

/**
 * `disk NAME` mounts a new file system on ./NAME. `describe NAME PATH` makes /sys say that it is the first partition
 * of the disk at that path in /sys/devices, since the machine has no such disk.
 */
const PRELUDE = `
  wilco() { "$NODE" "$WILCO" "$@"; }
  disk() { mkdir -p $1; truncate -s 40M $1.img; mkfs.ext4 -q $1.img; mount -o loop $1.img $1; }
  describe() {
    [ -e /sys/described ] || { mount -t tmpfs none /sys; mkdir -p /sys/described /sys/dev/block; }
    mkdir -p /sys/devices/$2/{part1,device}
    echo 0 >/sys/devices/$2/removable
    echo 1 >/sys/devices/$2/part1/partition
    ln -sfn /sys/devices/$2/part1 /sys/dev/block/$(stat -c %Hd:%Ld $1)
  }
  wilco net create net --stations hq,alpha >/dev/null
`;

/** Runs a script in a new folder that has a net, with mounts, processes and a network of its own. Gives its output. */
export async function withMounts(script: string): Promise<string> {
  const flags = [
    ...(mayMountDisks ? [] : ["-r"]),
    "--mount",
    "--net",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
  ];
  const options = { cwd: tempDir(), env: { NODE: process.execPath, WILCO } };
  const { code, stdout, stderr } = await start("unshare", [...flags, "bash", "-euc", PRELUDE + script], options).exited;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}
