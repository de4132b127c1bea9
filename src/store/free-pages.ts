import { wordsOf, type PageFile } from "./lmdb-pages.js";

const MAX_DEPTH = 32;

export interface FreePages {
  /** Pages that are not part of the last commit, although they may still contain old records. */
  unused: Set<number>;
  /** Whether all pages are accounted for. If so, any leaf page that is not in `unused` belongs to the last commit. */
  isComplete: boolean;
}

/** Reads LMDB's list of the pages that it may write over. Returns undefined if the list is damaged. */
export function readFreePages(file: PageFile): FreePages | undefined {
  const { free, main, lastPage } = file.meta!;
  const unused = new Set<number>();
  let listed = 0;
  const list = (value: Buffer | undefined): boolean => {
    const [count = -1, ...words] = value ? wordsOf(value) : [];
    if (count < 0 || count > words.length) return false;
    for (let at = 0; at < count; at++) {
      // Zero is an empty entry. A negative word is the length of a range of pages, and the next word is its first page.
      if (words[at] === 0) continue;
      const length = words[at]! < 0 ? -words[at++]! : 1;
      const first = words[at] ?? 0;
      if (first < 2 || first + length - 1 > lastPage) return false;
      for (let page = first; page < first + length; page++) {
        if (!unused.has(page)) listed++;
        unused.add(page);
      }
    }
    return true;
  };
  const visit = (page: number, depth: number): boolean => {
    const node = depth < MAX_DEPTH && !unused.has(page) ? file.node(page) : undefined;
    unused.add(page);
    if (!node) return false;
    if ("children" in node) return node.children.every((child) => visit(child, depth + 1));
    return node.values.every((value) => list(file.value(value)));
  };
  if (free.root !== undefined && !visit(free.root, 0)) return undefined;
  return { unused, isComplete: 2 + listed + free.pages + main.pages === lastPage + 1 };
}
