import {
  closeSync,
  fdatasyncSync,
  fstatSync,
  fsyncSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { Recent } from "./recent.js";

export type Table<Value> = Pick<ReadonlyMap<string, Value>, "get" | "has" | "size" | typeof Symbol.iterator> & {
  /** Without a value it removes the key. */
  put(key: string, value?: Value): void;
};

type Line = [table: string, key: string, value?: unknown];

const HEADING = '["wilco tak",1]\n';
const SLACK_BYTES = 1024 * 1024;
const MODE = 0o600;

/** Tables that outlive the process: a file with a line for each change, rewritten when it has doubled. */
export class Journal {
  private readonly tables = new Map<string, Recent<unknown>>();
  private readonly saved: Line[];
  private file: number;
  private bytes: number;
  private rewriteAtBytes = SLACK_BYTES;
  private syncing: NodeJS.Immediate | undefined;
  private closed = false;

  /** After a failed write it calls `onFault`, and goes on in memory. */
  constructor(
    private readonly path: string,
    private readonly onFault: (error: Error) => void,
  ) {
    this.file = openSync(path, "a+", MODE);
    const text = readFileSync(this.file, "utf8");
    if (text !== "" && !text.startsWith(HEADING)) throw new Error("it holds something else");
    if (text === "") writeFileSync(this.file, HEADING);
    this.bytes = text.length;
    this.saved = text.slice(HEADING.length).split("\n").flatMap(parseLine);
  }

  /** Open every table before changing any. */
  table<Value>(name: string, capacity: number): Table<Value> {
    const rows = new Recent<Value>(capacity);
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
    closeSync(this.file);
  }

  private append(line: Line): void {
    this.saved.length = 0;
    // The break comes first, so that a line torn by a power cut spoils no other.
    const text = `\n${JSON.stringify(line)}`;
    writeFileSync(this.file, text);
    this.bytes += text.length;
    this.syncing ??= setImmediate(() => this.sync());
  }

  private sync(): void {
    clearImmediate(this.syncing);
    this.syncing = undefined;
    this.guarded(() => (this.bytes > this.rewriteAtBytes ? this.rewrite() : fdatasyncSync(this.file)));
  }

  private rewrite(): void {
    const lines = [...this.tables].flatMap(([name, rows]) => [...rows].map((row) => JSON.stringify([name, ...row])));
    const text = HEADING + lines.join("\n");
    const draft = openSync(`${this.path}.tmp`, "w", MODE);
    writeFileSync(draft, text);
    fsyncSync(draft);
    renameSync(`${this.path}.tmp`, this.path);
    closeSync(this.file);
    this.file = draft;
    const directory = openSync(dirname(this.path), "r");
    fsyncSync(directory);
    closeSync(directory);
    this.bytes = text.length;
    this.rewriteAtBytes = 2 * text.length + SLACK_BYTES;
  }

  private guarded(write: () => void): void {
    try {
      if (this.closed) return;
      // As by zeroize, after which nothing may be written again.
      if (fstatSync(this.file).nlink === 0) throw new Error("it has been deleted");
      write();
    } catch (error) {
      this.onFault(error as Error);
    }
  }
}

function parseLine(text: string): Line[] {
  try {
    return [JSON.parse(text) as Line];
  } catch {
    return [];
  }
}
