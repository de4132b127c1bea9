import { randomBytes } from "node:crypto";
import { existsSync, lchownSync, readFileSync, statSync } from "node:fs";
import { writeFileAtomic } from "../store/atomic-file.js";
import { homePaths, PRIVATE_FILE_MODE } from "../gateway/home.js";

const TOKEN = /^[\w-]{32,256}$/;

/** None if the file is missing, or holds nothing that is fit to be a token. */
export function readToken(home: string): string | undefined {
  const path = homePaths(home).consoleToken;
  try {
    return TOKEN.exec(readFileSync(path, "utf8").trim())?.[0];
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new Error(`Cannot read ${path} (${code}). Run this as the gateway's user.`, { cause: error });
  }
}

export function newToken(home: string): string {
  if (!existsSync(home))
    throw new Error(`There is no station at ${home}. Name its home with --home, or make one with "wilco fill load".`);
  const path = homePaths(home).consoleToken;
  const token = randomBytes(24).toString("base64url");
  try {
    writeFileAtomic(path, `${token}\n`, PRIVATE_FILE_MODE);
    // One made with sudo must be readable by the service.
    const { uid, gid } = statSync(home);
    if (process.getuid?.() === 0) lchownSync(path, uid, gid);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot write ${path} (${code}). Run this as the gateway's user.`, { cause: error });
  }
  return token;
}
