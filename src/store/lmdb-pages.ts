import { closeSync, fstatSync, openSync, readSync } from "node:fs";

const MAGIC = 0xbeefc0de;
const DATA_VERSION = 2;
const [BRANCH, LEAF, OVERFLOW, META] = [1, 2, 4, 8];
const BIG_VALUE = 1;
const NODE_BYTES = 8;
const PAGE_SIZES = [4096, 8192, 16_384, 32_768, 65_536];
/** Page numbers are as wide as a pointer. */
const WORD = ["arm", "ia32"].includes(process.arch) ? 4 : 8;
const HEADER = 2 * WORD + 8;
const TREE_BYTES = 8 + 5 * WORD;

export interface Tree {
  /** The root page, or undefined if the tree is empty. */
  root: number | undefined;
  leaves: number;
  pages: number;
  entries: number;
}

export interface Meta {
  pageBytes: number;
  free: Tree;
  main: Tree;
  lastPage: number;
  commit: number;
}

export interface Branch {
  /** The lowest key under each child. The first key is not stored, and is empty here. */
  keys: string[];
  children: number[];
}

export interface Leaf {
  keys: string[];
  /** Each value, or the location of a large one. */
  values: (Buffer | { page: number; size: number })[];
}

const wordAt = (bytes: Buffer, at: number): number =>
  WORD === 4 ? bytes.readInt32LE(at) : bytes.readInt32LE(at + 4) * 2 ** 32 + bytes.readUInt32LE(at);

export const wordsOf = (bytes: Buffer): number[] =>
  Array.from({ length: Math.floor(bytes.length / WORD) }, (_, at) => wordAt(bytes, at * WORD));

/**
 * Reads the pages of an LMDB file, and checks every length and pointer. A bad page is returned as undefined. LMDB
 * itself trusts the file, so a bad page ends its process, and it cannot reach the pages beyond.
 */
export class PageFile {
  /** The header of the last commit. Undefined if both headers are damaged. */
  meta: Meta | undefined;
  /** Whether both headers are whole and consistent. If not, `meta` may be that of the commit before the last. */
  headersAgree = false;
  isOfLaterLmdb = false;
  private readonly file: number;

  constructor(path: string) {
    this.file = openSync(path, "r");
    this.refresh();
  }

  get isCutShort(): boolean {
    return !this.meta || fstatSync(this.file).size < (this.meta.lastPage + 1) * this.meta.pageBytes;
  }

  /** Moves on to the last commit. */
  refresh(): void {
    // The headers are read until two readings agree, because the gateway may be writing one.
    for (let before = ""; ;) {
      this.readHeaders();
      const now = JSON.stringify([this.meta, this.headersAgree]);
      if (now === before) return;
      before = now;
    }
  }

  close(): void {
    closeSync(this.file);
  }

  node(number: number): Branch | Leaf | undefined {
    const page = this.page(number, this.meta!.pageBytes);
    const kind = page?.readUInt16LE(HEADER - 6);
    if (!page || (kind !== BRANCH && kind !== LEAF)) return undefined;
    const [lower, upper] = [page.readUInt16LE(HEADER - 4), page.readUInt16LE(HEADER - 2)];
    if (lower === 0 || lower % 2 || lower > upper || HEADER + upper > page.length) return undefined;
    const [keys, children, values]: [string[], number[], Leaf["values"]] = [[], [], []];
    let used = 0;
    for (let pointer = HEADER; pointer < HEADER + lower; pointer += 2) {
      const at = HEADER + page.readUInt16LE(pointer);
      if (at < HEADER + upper || at + NODE_BYTES > page.length) return undefined;
      const [size, flags] = [page.readUInt32LE(at), page.readUInt16LE(at + 4)];
      const start = at + NODE_BYTES + page.readUInt16LE(at + 6);
      const end = start + (kind === BRANCH ? 0 : flags === BIG_VALUE ? 3 * WORD : size);
      if (end > page.length || (kind === LEAF && flags > BIG_VALUE)) return undefined;
      used += end - at + ((end - at) % 2);
      keys.push(kind === BRANCH && pointer === HEADER ? "" : page.toString("latin1", at + NODE_BYTES, start));
      if (kind === BRANCH) children.push(size + (WORD === 8 ? flags * 2 ** 32 : 0));
      else values.push(flags === BIG_VALUE ? { page: wordAt(page, start), size } : page.subarray(start, end));
    }
    // LMDB leaves no room between nodes, so this finds a wrong count or size.
    if (HEADER + upper + used !== page.length) return undefined;
    return kind === BRANCH ? { keys, children } : { keys, values };
  }

  value(value: Leaf["values"][number]): Buffer | undefined {
    if (Buffer.isBuffer(value)) return value;
    const { pageBytes, lastPage } = this.meta!;
    const count = Math.ceil((HEADER + value.size) / pageBytes);
    const pages = value.page + count - 1 <= lastPage ? this.page(value.page, HEADER + value.size) : undefined;
    if (pages?.readUInt16LE(HEADER - 6) !== OVERFLOW) return undefined;
    const statedCount = pages.readUInt32LE(HEADER - 4);
    return statedCount >= count && value.page + statedCount - 1 <= lastPage ? pages.subarray(HEADER) : undefined;
  }

  private page(number: number, length: number): Buffer | undefined {
    const { pageBytes, lastPage, commit } = this.meta!;
    const page = number >= 2 && number <= lastPage ? this.read(number * pageBytes, length) : undefined;
    return page && wordAt(page, 0) === number && wordAt(page, WORD) <= commit ? page : undefined;
  }

  private read(position: number, length: number): Buffer | undefined {
    const bytes = Buffer.allocUnsafe(length);
    try {
      return readSync(this.file, bytes, 0, length, position) === length ? bytes : undefined;
    } catch (error) {
      // EIO means a bad block of the card, which counts as a damaged page.
      if ((error as NodeJS.ErrnoException).code === "EIO") return undefined;
      throw error;
    }
  }

  private readHeaders(): void {
    const first = this.header(0);
    const second = PAGE_SIZES.map((size) => this.header(size)).find((meta, at) => meta?.pageBytes === PAGE_SIZES[at]);
    const metas = [first, second].filter((meta) => meta !== undefined).sort((a, b) => b.commit - a.commit);
    this.isOfLaterLmdb &&= metas.length === 0;
    this.headersAgree =
      metas.length === 2 && metas[0]!.commit - metas[1]!.commit <= 1 && first!.pageBytes === second!.pageBytes;
    // Each commit writes a new root page, so the roots show which header is later when a commit number is damaged.
    const rootCommit = ({ main, pageBytes }: Meta): number => {
      const root = main.root === undefined ? undefined : this.read(main.root * pageBytes, HEADER);
      return root && wordAt(root, 0) === main.root ? wordAt(root, WORD) : -1;
    };
    if (!this.headersAgree) metas.sort((a, b) => rootCommit(b) - rootCommit(a));
    this.meta = metas[0];
    if (this.meta && !this.headersAgree) this.meta.commit = Math.max(this.meta.commit, rootCommit(this.meta));
  }

  private header(position: number): Meta | undefined {
    const trees = HEADER + 8 + 2 * WORD;
    const page = this.read(position, trees + 2 * TREE_BYTES + 2 * WORD);
    if (page?.readUInt32LE(HEADER) !== MAGIC || !(page.readUInt16LE(HEADER - 6) & META)) return undefined;
    const version = page.readUInt16LE(HEADER + 4);
    this.isOfLaterLmdb ||= version > DATA_VERSION;
    const [free, main] = [trees, trees + TREE_BYTES].map((at): Tree => {
      const [branches = 0, leaves = 0, large = 0, entries = 0, root = 0] = wordsOf(
        page.subarray(at + 8, at + TREE_BYTES),
      );
      return { root: root === -1 ? undefined : root, leaves, pages: branches + leaves + large, entries };
    }) as [Tree, Tree];
    const [lastPage = 0, commit = 0] = wordsOf(page.subarray(trees + 2 * TREE_BYTES));
    const pageBytes = page.readUInt32LE(trees);
    const isSound =
      version === DATA_VERSION &&
      PAGE_SIZES.includes(pageBytes) &&
      page.readUInt16LE(trees + TREE_BYTES + 4) === 0 &&
      lastPage < 2 ** 28 &&
      [free, main].every(({ root = 1 }) => root >= 1 && root <= lastPage);
    return isSound ? { pageBytes, free, main, lastPage, commit } : undefined;
  }
}
