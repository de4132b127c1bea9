import { constants, existsSync } from "node:fs";
import { access } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Client } from "../client/index.js";
import { lockHome, type HomeLock } from "../home/home-lock.js";
import { homePaths } from "../home/home.js";

/** A gateway holds the lock for a moment before its sockets are there. */
const STARTING_MS = 5000;
const RETRY_MS = 200;
const HELD = "held";

export type HomeAccess =
  | { kind: "gateway"; client: Client }
  /** No gateway runs, and none can start until the lock is released. */
  | { kind: "devices"; lock: HomeLock }
  | { kind: "socket_denied" | "held" | "no_lock"; reason: string };

/** The way to a station's links: its gateway if one runs, and otherwise the right to open them. */
export async function reachHome(home: string, reconnectForMs: number): Promise<HomeAccess> {
  const { adminSocket } = homePaths(home);
  for (const untilMs = performance.now() + STARTING_MS; performance.now() < untilMs; await sleep(RETRY_MS)) {
    const client = await connect({ socket: adminSocket, reconnectForMs }).catch(() => undefined);
    if (client) return { kind: "gateway", client };
    const isDenied = await access(adminSocket, constants.W_OK).catch(() => existsSync(adminSocket));
    if (isDenied)
      return {
        kind: "socket_denied",
        reason: `This user may not open ${adminSocket}. Run this as the gateway's user.`,
      };
    try {
      return { kind: "devices", lock: await lockHome(home, HELD) };
    } catch (error) {
      const { message } = error as Error;
      if (message !== HELD) return { kind: "no_lock", reason: message };
    }
  }
  const reason = `Another wilco command is using ${home}, and no gateway answers. End that command, or wait for it.`;
  return { kind: "held", reason };
}
