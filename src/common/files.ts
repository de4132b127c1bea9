import { randomBytes } from "node:crypto";
import {
  closeSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  lchownSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

/** A file that replaces `path` only when it is installed, so a power cut leaves all of the old file or all of the new. */
export class DraftFile {
  readonly fd: number;
  private readonly draft: string;

  constructor(
    private readonly path: string,
    mode?: number,
  ) {
    this.draft = `${path}.${randomBytes(4).toString("hex")}.tmp`;
    this.fd = openSync(this.draft, "wx+", mode);
  }

  /** The file is durable when this returns. */
  install(): void {
    fsyncSync(this.fd);
    renameSync(this.draft, this.path);
    syncPath(dirname(this.path));
  }

  /** Deletes the draft, unless it was installed. */
  close(): void {
    closeSync(this.fd);
    rmSync(this.draft, { force: true });
  }
}

export function writeFileAtomic(path: string, text: string, mode: number, owner?: { uid: number; gid: number }): void {
  const draft = new DraftFile(path, mode);
  try {
    fchmodSync(draft.fd, mode);
    if (owner) fchownSync(draft.fd, owner.uid, owner.gid);
    writeFileSync(draft.fd, text);
    draft.install();
  } finally {
    draft.close();
  }
}

/** Deletes the drafts that power cuts have left in a folder, of the files that are the caller's own. */
export function removeDrafts(folder: string, isOwn: (name: string) => boolean): void {
  for (const name of readdirSync(folder)) {
    const file = /^(.+)\.[\da-f]{8}\.tmp$/.exec(name)?.[1];
    if (file !== undefined && isOwn(file)) rmSync(join(folder, name), { force: true });
  }
}

/** Gives a file that root has made to the owner of `model`, so that the gateway's user can use it. */
export function chownLike(path: string, model: string): void {
  const { uid, gid } = statSync(model);
  if (process.getuid!() === 0) lchownSync(path, uid, gid);
}

export function freeBytes(path: string): number {
  const { bavail, bsize } = statfsSync(path);
  return bavail * bsize;
}

/** Syncs a file or a directory. A new or renamed file survives a power cut only once its directory is synced. */
export function syncPath(path: string): void {
  const fd = openSync(path, "r");
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

const FILE_FAULTS: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EISDIR: "it is a folder",
  EACCES: "this user may not use it",
  EROFS: "the disk is read-only",
  ENOSPC: "the disk is full",
};

/** A clause that says what went wrong. */
export function fileFault(error: unknown): string {
  const { code = "", message } = error as NodeJS.ErrnoException;
  return FILE_FAULTS[code] ?? message;
}

/** Makes the error "`failed`: what went wrong. `advice`". */
export const fileError = (failed: string, cause: unknown, advice: string): Error =>
  new Error(`${failed}: ${fileFault(cause)}. ${advice}`, { cause });
