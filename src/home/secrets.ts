import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { chownLike, writeFileAtomic } from "../common/files.js";
import { PRIVATE_FILE_MODE } from "./home.js";

const SECRET = /^[\w-]{32,256}$/;

/** The console's token or the TAK adapter's key. None if the file is missing, or holds nothing fit to be one. */
export function readSecret(path: string): string | undefined {
  try {
    return SECRET.exec(readFileSync(path, "utf8").trim())?.[0];
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new Error(`Cannot read ${path} (${code}). Run this as the gateway's user.`, { cause: error });
  }
}

export function newSecret(path: string): string {
  const home = dirname(path);
  if (!existsSync(home))
    throw new Error(`There is no station at ${home}. Name its home with --home, or make one with "wilco fill load".`);
  const secret = randomBytes(24).toString("base64url");
  try {
    writeFileAtomic(path, `${secret}\n`, PRIVATE_FILE_MODE);
    chownLike(path, home);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot write ${path} (${code}). Run this as the gateway's user.`, { cause: error });
  }
  return secret;
}

export const ensureSecret = (path: string): string => readSecret(path) ?? newSecret(path);
