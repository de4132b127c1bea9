import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../system/temp-dir.js";

/** A systemd-notify that writes down what it is told. */
export function fakeSystemd() {
  const dir = tempDir();
  writeFileSync(join(dir, "told"), "");
  writeFileSync(join(dir, "systemd-notify"), `#!/bin/sh\necho "$1" >> ${dir}/told\n`, { mode: 0o755 });
  const env = { PATH: `${dir}:${process.env.PATH}`, NOTIFY_SOCKET: join(dir, "socket"), WATCHDOG_USEC: "60000" };
  return { env, told: () => readFileSync(join(dir, "told"), "utf8").split("\n").slice(0, -1) };
}
