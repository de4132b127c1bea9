import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface HomeLock {
  release(): Promise<void>;
}

interface Claim extends HomeLock {
  path: string;
}

/** As long as "wilco.sock", so that a claim fits wherever the sockets do. */
const CLAIM_NAME = /^lock-[\w-]{5}$/;
const BACK_OFF_MS = 60;

/**
 * Node has no file locks, so a gateway claims a home by listening on a socket of its own in it. Only the kernel keeps
 * a socket answering: one left by a kill, a power cut or a copy refuses connections. Each starter claims first and
 * looks second, so of two at least one sees the other and steps back.
 */
export async function lockHome(
  home: string,
  whenHeld = `Another gateway is already running on ${home}. Stop it first, or choose another --home.`,
): Promise<HomeLock> {
  let earlierRivals: string[] = [];
  for (;;) {
    const claim = await makeClaim(home);
    const others = claimsIn(home).filter((path) => path !== claim.path);
    const answering = await Promise.all(others.map(answers));
    const rivals = others.filter((_, index) => answering[index]);
    // A winner that looked between our bind and our listen has swept our claim away as dead.
    if (rivals.length === 0 && existsSync(claim.path)) {
      for (const dead of others) rmSync(dead, { force: true });
      return claim;
    }
    await claim.release();
    // Starters take a new name for each try, so a claim that outlasts ours belongs to the winner.
    if (rivals.some((path) => earlierRivals.includes(path))) {
      throw new Error(whenHeld);
    }
    earlierRivals = rivals;
    await sleep(Math.random() * BACK_OFF_MS);
  }
}

async function makeClaim(home: string): Promise<Claim> {
  const path = join(home, `lock-${randomBytes(4).toString("base64url").slice(0, 5)}`);
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    // Open to all, so that the service's user can tell that a claim left by root is dead.
    await once(server.listen({ path, writableAll: true }), "listening");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot create a socket in ${resolve(home)} (${code}). Check that this user may write there.`, {
      cause: error,
    });
  }
  return { path, release: () => new Promise((resolve) => server.close(() => resolve())) };
}

function claimsIn(home: string): string[] {
  return readdirSync(home, { withFileTypes: true })
    .filter((entry) => entry.isSocket() && CLAIM_NAME.test(entry.name))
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
