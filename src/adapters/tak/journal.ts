import { hash, randomBytes } from "node:crypto";
import {
  closeSync,
  existsSync,
  fdatasyncSync,
  fstatSync,
  openSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { decrypt, encrypt, NONCE_BYTES } from "../../common/aes-gcm.js";
import { removeDrafts, writeFileAtomic } from "../../common/files.js";
import { orUndefined } from "../../common/or-undefined.js";
import { BoundedMap } from "../../common/bounded-map.js";

export type Table<Value> = Pick<ReadonlyMap<string, Value>, "get" | "has" | "size" | typeof Symbol.iterator> & {
  /** Without a value it removes the key. */
  put(key: string, value?: Value): void;
};

export interface StateFile {
  path: string;
  key: string;
  /** Zeroize destroys this file, which makes the state unreadable wherever it lies. */
  keyPath: string;
}

type Line = [table: string, key: string, value?: unknown];

/** It goes on with an empty sealed text, which tells whether the key is the right one. */
const HEADING = "wilco tak 2 ";
/** Such a file can hold unsent events, so it is read, and then replaced. */
const UNSEALED_HEADING = '["wilco tak",1]';
const SLACK_BYTES = 1024 * 1024;
const CHECK_MS = 1000;
const MODE = 0o600;

/** Tables that outlive the process: a file with a sealed line for each change, rewritten when it has doubled. */
export class Journal {
  private readonly tables = new Map<string, BoundedMap<string, unknown>>();
  private readonly key: Buffer;
  private readonly saved: Line[];
  private file: number;
  private bytes: number;
  private rewriteAtBytes = SLACK_BYTES;
  private syncing: NodeJS.Immediate | undefined;
  private closed = false;
  private readonly checking: NodeJS.Timeout;

  /** After a failed write it calls `onFault`, and goes on in memory. */
  constructor(
    private readonly state: StateFile,
    private readonly onFault: (error: Error) => void,
  ) {
    // The secret is random, not a password, so one hash is enough.
    this.key = hash("sha256", state.key, "buffer");
    this.file = openSync(state.path, "a+", MODE);
    if (!fstatSync(this.file).isFile()) throw new Error("it is not a file");
    const real = realpathSync(state.path);
    removeDrafts(dirname(real), (name) => name === basename(real));
    const text = readFileSync(this.file, "utf8");
    this.bytes = text.length;
    const [heading = "", ...lines] = text.split("\n");
    const isSealed = text !== "" && heading !== UNSEALED_HEADING;
    if (isSealed && !heading.startsWith(HEADING)) throw new Error("it holds something else");
    if (isSealed && this.open(heading.slice(HEADING.length)) === undefined)
      throw new Error("it was written under another key, as before a zeroize, and can be deleted");
    this.saved = lines.flatMap((line) => parseLine(isSealed ? (this.open(line) ?? "") : line));
    if (!isSealed) this.rewrite(this.saved);
    // So that a zeroize also ends an adapter that has nothing to write.
    this.checking = setInterval(() => this.guarded(() => undefined), CHECK_MS).unref();
  }

  /** Open every table before changing any. */
  table<Value>(name: string, capacity: number): Table<Value> {
    const rows = new BoundedMap<string, Value>(capacity);
    const apply = (key: string, value?: Value): unknown =>
      value === undefined ? rows.delete(key) : rows.set(key, value);
    for (const [table, key, value] of this.saved) if (table === name) apply(key, value as Value);
    this.tables.set(name, rows);
    const put = (key: string, value?: Value): void => {
      apply(key, value);
      this.guarded(() => this.append(value === undefined ? [name, key] : [name, key, value]));
    };
    return Object.assign(rows, { put });
  }

  close(): void {
    if (this.syncing) this.sync();
    this.closed = true;
    clearInterval(this.checking);
    closeSync(this.file);
  }

  private append(line: Line): void {
    this.saved.length = 0;
    const text = this.format(line);
    writeFileSync(this.file, text);
    this.bytes += text.length;
    this.syncing ??= setImmediate(() => this.sync());
  }

  /** The break comes first, so that a line torn by a power cut spoils no other. */
  private format(line: Line): string {
    return `\n${this.seal(JSON.stringify(line))}`;
  }

  private seal(text: string): string {
    return encrypt(this.key, randomBytes(NONCE_BYTES), Buffer.from(text)).toString("base64");
  }

  /** Returns undefined if the line is torn, or was sealed under another key. */
  private open(line: string): string | undefined {
    return decrypt(this.key, Buffer.from(line, "base64"))?.toString();
  }

  private sync(): void {
    clearImmediate(this.syncing);
    this.syncing = undefined;
    this.guarded(() =>
      this.bytes > this.rewriteAtBytes ? this.rewrite(this.currentLines()) : fdatasyncSync(this.file),
    );
  }

  private currentLines(): Line[] {
    return [...this.tables].flatMap(([name, rows]) => [...rows].map((row): Line => [name, ...row]));
  }

  private rewrite(lines: Line[]): void {
    // Replacing a link would leave the old text behind it.
    const path = realpathSync(this.state.path);
    const text = HEADING + this.seal("") + lines.map((line) => this.format(line)).join("");
    writeFileAtomic(path, text, MODE);
    const replaced = this.file;
    this.file = openSync(path, "a");
    closeSync(replaced);
    this.bytes = text.length;
    this.rewriteAtBytes = 2 * text.length + SLACK_BYTES;
  }

  private guarded(write: () => void): void {
    try {
      if (this.closed) return;
      // As by zeroize, after which nothing may be written again.
      if (fstatSync(this.file).nlink === 0) throw new Error("it has been deleted");
      if (!existsSync(this.state.keyPath)) throw new Error("its key has been deleted");
      write();
    } catch (error) {
      this.onFault(error as Error);
    }
  }
}

const parseLine = (text: string): Line[] => orUndefined(() => [JSON.parse(text) as Line]) ?? [];
