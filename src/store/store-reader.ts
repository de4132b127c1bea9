import type { Fill } from "../../protocol/fill.js";
import { BoundedMap } from "../common/bounded-map.js";
import type { Work } from "../engine/base/index.js";
import type { DamagedStore, Gap } from "../engine/storage/index.js";
import { firstIndex } from "./first-index.js";
import { readFreePages, type FreePages } from "./free-pages.js";
import { PageFile, type Branch, type Leaf } from "./lmdb-pages.js";
import { RecordCodec } from "./record-codec.js";
import { cipherKeyOf, IDENTITY_PREFIX } from "./store-identity.js";

/** A key that sorts after every real key. */
const END = "\uffff";
const MAX_DEPTH = 32;
const MAX_CACHED_PAGES = 512;
/** A page number that stands for pages that may be missing between two leaves whose branch is damaged. */
const NO_PAGE = 0;

/** The first key that can follow `key`. */
const justAfter = (key: string): string => `${key} `;

/** A record as it is on disk, with its decoded value. */
export interface Entry {
  key: string;
  record: Buffer;
  value: Buffer;
}

/** A leaf that was found without its branch, with the first and last of its keys that are whole. */
interface FoundLeaf {
  page: number;
  first: string;
  last: string;
}

export interface Survey {
  readable: number;
  /** The number of records that cannot be read, or null if even that is unknown. */
  unreadable: number | null;
  /** What is wrong, as parts of a sentence. */
  faults: string[];
}

/**
 * Reads a store's last commit without LMDB, goes on past any damage, and never writes. It follows the tree from the
 * root, so it does not read the old pages that remain in the file.
 */
export class StoreReader implements DamagedStore {
  readonly file: PageFile;
  /** The ranges of keys that cannot be read. The survey fills this in, and later read errors add to it. */
  readonly gaps: Gap[] = [];
  private readonly codec: RecordCodec;
  private readonly nodes = new BoundedMap<number, Branch | Leaf | undefined>(MAX_CACHED_PAGES);
  private isSurveyed = false;
  private unused = new Set<number>();
  /** Every leaf of the last commit, in order. The survey collects them only if a branch is damaged. */
  private leaves: FoundLeaf[] | undefined;

  constructor(path: string, fill: Fill) {
    this.file = new PageFile(path);
    this.codec = new RecordCodec(cipherKeyOf(fill));
  }

  /** Opens the file for as long as `work` runs. */
  static with<T>(path: string, fill: Fill, work: (reader: StoreReader) => T): T {
    const reader = new StoreReader(path, fill);
    try {
      return work(reader);
    } finally {
      reader.close();
    }
  }

  close(): void {
    this.file.close();
  }

  /** Moves on to the last commit. */
  refresh(): void {
    this.file.refresh();
    this.unused = new Set();
    this.nodes.clear();
  }

  get(key: string): Buffer | undefined {
    let [page, low, high] = [this.file.meta?.main.root, "", END];
    for (let depth = 0; page !== undefined; depth++) {
      const node = this.nodeAt(page, low, high, depth);
      if (!node) return this.noteGap(low, high);
      if ("values" in node) {
        const at = node.keys.indexOf(key);
        return at < 0 ? undefined : (this.entryAt(node, at)?.value ?? this.noteGap(key, justAfter(key)));
      }
      const at = childFor(node, key);
      [page, low, high] = [node.children[at], node.keys[at] || low, node.keys[at + 1] ?? high];
    }
    return undefined;
  }

  *scan(prefix: string): Generator<[string, Buffer]> {
    for (const entry of this.entries(prefix, prefix + END)) if (entry) yield [entry.key, entry.value];
  }

  /** Yields the entries in order, and undefined wherever something cannot be read. */
  *entries(start = "", end = END): Generator<Entry | undefined> {
    const { meta } = this.file;
    if (!meta) yield undefined;
    else if (meta.main.root !== undefined) yield* this.walk(meta.main.root, "", END, 0, start, end);
  }

  /** Makes a pointer to a free page count as damage. Returns the free pages, or undefined if their list is damaged. */
  excludeFreePages(): FreePages | undefined {
    const free = this.file.meta && readFreePages(this.file);
    this.unused = free?.unused ?? new Set();
    this.nodes.clear();
    return free;
  }

  /** Reads every record. Calls `seen` with the count so far. */
  *survey(seen: (records: number) => void = () => undefined): Work<Survey> {
    const { meta, headersAgree } = this.file;
    const free = this.excludeFreePages();
    let readable = yield* this.findGaps(seen);
    const lostPages = this.gaps.length > 0;
    if (lostPages && free?.isComplete) {
      yield* this.findLeaves();
      readable = yield* this.findGaps(seen);
    }
    const unreadable = meta ? Math.max(meta.main.entries - readable, 0) : null;
    if (unreadable && this.gaps.length === 0) this.markAllMissing();
    this.isSurveyed = true;
    const faults = [
      !meta && "the file is empty, or its headers are destroyed",
      meta && !headersAgree && "one of its two headers is damaged, so its last step may be lost",
      meta && !free && "its list of free pages is damaged",
      meta && unreadable && `${unreadable} of its ${meta.main.entries} records cannot be read`,
      meta && !unreadable && (lostPages || readable > meta.main.entries) && "its index is damaged",
    ];
    return { readable, unreadable, faults: faults.filter((fault) => typeof fault === "string") };
  }

  /** Marks every key as possibly missing, for when nothing shows which records are lost. */
  markAllMissing(): void {
    this.gaps.push(["", END]);
  }

  /** Notes that the keys from `low` up to `high` cannot be read, although the survey could read them. */
  private noteGap(low: string, high: string): undefined {
    const isKnown = low >= high || this.gaps.some(([after, before]) => after < high && low < before);
    if (this.isSurveyed && !isKnown) this.gaps.push([low, high]);
  }

  private *findGaps(seen: (records: number) => void): Work<number> {
    let [count, last, isOpen] = [0, "", false];
    this.gaps.length = 0;
    for (const entry of this.entries()) {
      if (entry && isOpen) this.gaps.push([last, entry.key]);
      isOpen = !entry;
      last = entry?.key ?? last;
      if (entry) seen(++count);
      yield;
    }
    if (isOpen) this.gaps.push([last, END]);
    return count;
  }

  private *findLeaves(): Work {
    const leaves: FoundLeaf[] = [];
    for (let page = 2; page <= this.file.meta!.lastPage; page++) {
      const node = this.unused.has(page) ? undefined : this.file.node(page);
      const keys = node && "values" in node ? node.keys.filter((_, at) => this.entryAt(node, at)) : [];
      if (keys.length > 0) leaves.push({ page, first: keys[0]!, last: keys.at(-1)! });
      yield;
    }
    if (leaves.length <= this.file.meta!.main.leaves) this.leaves = leaves.sort((a, b) => (a.first < b.first ? -1 : 1));
  }

  private *walk(
    page: number,
    low: string,
    high: string,
    depth: number,
    start: string,
    end: string,
  ): Generator<Entry | undefined> {
    const node = this.nodeAt(page, low, high, depth);
    if (!node) {
      yield this.noteGap(low, high);
      return;
    }
    const { keys } = node;
    if ("children" in node) {
      for (let at = childFor(node, start); at < keys.length && keys[at]! < end; at++)
        yield* this.walk(node.children[at]!, keys[at] || low, keys[at + 1] ?? high, depth + 1, start, end);
      return;
    }
    let last = "";
    for (const [at, key] of keys.entries()) {
      const isInRange = key >= low && key < high && key > last;
      if (isInRange && (key < start || key >= end)) continue;
      const entry = isInRange ? (this.entryAt(node, at) ?? this.noteGap(key, justAfter(key))) : undefined;
      last = entry?.key ?? last;
      yield entry;
    }
  }

  private nodeAt(page: number, low: string, high: string, depth: number): Branch | Leaf | undefined {
    if (page === NO_PAGE || depth > MAX_DEPTH) return undefined;
    if (!this.nodes.has(page)) {
      const node = this.unused.has(page) ? undefined : this.file.node(page);
      const isInOrder = !node || "values" in node || node.keys.every((key, at) => at === 0 || key > node.keys[at - 1]!);
      this.nodes.set(page, isInOrder ? node : undefined);
    }
    const node = this.nodes.get(page);
    const isInRange = !node || "values" in node || ((node.keys[1] ?? high) > low && node.keys.at(-1)! < high);
    return (isInRange ? node : undefined) ?? this.substituteBranch(low, high);
  }

  /** Builds a substitute for a damaged branch, from the leaves that were found between two keys. */
  private substituteBranch(low: string, high: string): Branch | undefined {
    const leaves = this.leaves?.filter(({ first }) => first >= low && first < high) ?? [];
    if (leaves.length === 0) return undefined;
    const isWhole = this.leaves!.length === this.file.meta!.main.leaves;
    const branch: Branch = isWhole ? { keys: [], children: [] } : { keys: [""], children: [NO_PAGE] };
    for (const [at, { page, first, last }] of leaves.entries()) {
      branch.keys.push(isWhole && at === 0 ? "" : first);
      branch.children.push(page);
      if (isWhole) continue;
      branch.keys.push(justAfter(last));
      branch.children.push(NO_PAGE);
    }
    return branch;
  }

  private entryAt({ keys, values }: Leaf, at: number): Entry | undefined {
    const [key, stored] = [keys[at], values[at]];
    if (key === undefined || !stored || (!Buffer.isBuffer(stored) && this.unused.has(stored.page))) return undefined;
    const record = this.file.value(stored);
    const value = record && (key.startsWith(IDENTITY_PREFIX) ? record : this.codec.decode(key, record));
    return value && { key, record, value };
  }
}

const childFor = ({ keys }: Branch, key: string): number => firstIndex(keys.length, (at) => keys[at]! > key) - 1;
