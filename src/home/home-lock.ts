import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface HomeLock {
  release(): Promise<void>;
}

/** The name is as long as "wilco.sock", so that a lock's path fits wherever the sockets' paths do. */
const LOCK_NAME = /^lock-[\w-]{5}$/;
const BACK_OFF_MS = 60;

/**
 * Locks a home by listening on a socket in it, because Node has no file locks. A socket left by a kill, a power cut or
 * a copy refuses connections, so it does not count. Each process makes its socket first and looks for others second. If
 * two start together, at least one sees the other and tries again.
 */
export async function lockHome(
  home: string,
  whenLocked = `Another gateway is already running on ${home}. Stop it first, or choose another --home.`,
): Promise<HomeLock> {
  let earlierRivals: string[] = [];
  for (;;) {
    const own = await listenIn(home);
    const others = lockSocketsIn(home).filter((path) => path !== own.path);
    const answering = await Promise.all(others.map(answers));
    const rivals = others.filter((_, index) => answering[index]);
    // Our socket may be gone: a process that looked between our bind and our listen has deleted it as dead.
    if (rivals.length === 0 && existsSync(own.path)) {
      for (const dead of others) rmSync(dead, { force: true });
      return own;
    }
    await own.release();
    // Each try uses a new name, so a socket that answers in two of our tries belongs to the lock's owner.
    if (rivals.some((path) => earlierRivals.includes(path))) {
      throw new Error(whenLocked);
    }
    earlierRivals = rivals;
    await sleep(Math.random() * BACK_OFF_MS);
  }
}

async function listenIn(home: string): Promise<HomeLock & { path: string }> {
  const path = join(home, `lock-${randomBytes(4).toString("base64url").slice(0, 5)}`);
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    // Anyone may connect, so that the service's user can tell that a socket left by root is dead.
    await once(server.listen({ path, writableAll: true }), "listening");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot create a socket in ${resolve(home)} (${code}). Check that this user may write there.`, {
      cause: error,
    });
  }
  return { path, release: () => new Promise((resolve) => server.close(() => resolve())) };
}

function lockSocketsIn(home: string): string[] {
  return readdirSync(home, { withFileTypes: true })
    .filter((entry) => entry.isSocket() && LOCK_NAME.test(entry.name))
    .map((entry) => join(home, entry.name));
}

function answers(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", ({ code }: NodeJS.ErrnoException) => resolve(code !== "ECONNREFUSED" && code !== "ENOENT"));
  });
}
