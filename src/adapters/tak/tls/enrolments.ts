import { linkSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { randomBytes } from "node:crypto";
import { chownLike, fileError, syncPath, writeFileAtomic } from "../../../common/files.js";
import type { Enrolled } from "../claims.js";
import { newAuthority, newKey, type Credentials } from "../../../tls/certificates.js";

export interface Enrolment extends Enrolled {
  /** Where its package tells the device to connect. */
  host: string;
  port: number;
}

export type Authority = Credentials & { serverKey: string };
export type Listening = Pick<Enrolment, "host" | "port">;

export const DEVICE_NAME = /^[a-z\d][a-z\d-]{0,47}$/;
const MODE = 0o600;
const ADVICE = "Run this as root, or as the adapter's user.";

/**
 * The station's certificate authority, and the devices that it has enrolled. Each is a private file of its own, so
 * commands that run at once cannot undo each other's work.
 */
export class Enrolments {
  readonly folder: string;

  /** Each file's path starts with `stem`. */
  constructor(readonly stem: string) {
    this.folder = dirname(stem);
  }

  /** Makes one if there is none. */
  authority(): Authority {
    if (!this.read("authority")) this.create("authority", { ...newAuthority(), serverKey: newKey() });
    return this.read<Authority>("authority")!;
  }

  list(): Enrolment[] {
    const start = `${basename(this.stem)}.device.`;
    return readdirSync(this.folder)
      .filter((file) => file.startsWith(start) && DEVICE_NAME.test(file.slice(start.length)))
      .sort()
      .flatMap((file) => this.read<Enrolment>(`device.${file.slice(start.length)}`) ?? []);
  }

  /** False if the name is taken. */
  add(enrolment: Enrolment): boolean {
    return this.create(`device.${enrolment.name}`, enrolment);
  }

  /** False if there is no such device. */
  remove(name: string): boolean {
    const path = `${this.stem}.device.${name}`;
    const wasThere = this.attempt("delete", path, "ENOENT", () => (rmSync(path), true)) ?? false;
    if (wasThere) syncPath(this.folder);
    return wasThere;
  }

  /** Where the adapter last listened. */
  listening(): Listening | undefined {
    return this.read("address");
  }

  listensAt(address: Listening): void {
    this.write(`${this.stem}.address`, address);
  }

  private read<Value>(name: string): Value | undefined {
    const path = `${this.stem}.${name}`;
    return this.attempt("read", path, "ENOENT", () => JSON.parse(readFileSync(path, "utf8")) as Value);
  }

  private write(path: string, value: object): void {
    this.attempt("write", path, "", () => {
      writeFileAtomic(path, JSON.stringify(value), MODE);
      chownLike(path, this.folder);
    });
  }

  /** The file appears whole, and never in place of another. */
  private create(name: string, value: object): boolean {
    const path = `${this.stem}.${name}`;
    const draft = `${path}.${randomBytes(4).toString("hex")}.tmp`;
    this.write(draft, value);
    try {
      return this.attempt("write", path, "EEXIST", () => (linkSync(draft, path), true)) ?? false;
    } finally {
      rmSync(draft);
      syncPath(this.folder);
    }
  }

  private attempt<Result>(verb: string, path: string, expected: string, act: () => Result): Result | undefined {
    try {
      return act();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === expected) return undefined;
      // The parser's own message would quote the file, which may hold a key.
      if (error instanceof SyntaxError)
        throw fileError(`Cannot ${verb} ${path}`, new Error("it is damaged"), "Delete it, and enrol again.");
      throw fileError(`Cannot ${verb} ${path}`, error, ADVICE);
    }
  }
}
