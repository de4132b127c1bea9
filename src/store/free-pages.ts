import { wordsOf, type PageFile } from "./lmdb-pages.js";

const DEEPEST = 32;

export interface FreePages {
  /** Pages that hold no present record, whatever they still say. */
  unused: Set<number>;
  /** Every page of the file is accounted for, so any other that looks like a leaf is a present one. */
  isComplete: boolean;
}

/** LMDB's list of the pages that it may write over. Undefined if it is damaged. */
export function readFreePages(file: PageFile): FreePages | undefined {
  const { free, main, lastPage } = file.meta!;
  const unused = new Set<number>();
  let listed = 0;
  const list = (value: Buffer | undefined): boolean => {
    const [count = -1, ...words] = value ? wordsOf(value) : [];
    if (count < 0 || count > words.length) return false;
    for (let at = 0; at < count; at++) {
      // Zero is an empty slot, and a negative word is the length of the run that starts at the next.
      if (words[at] === 0) continue;
      const length = words[at]! < 0 ? -words[at++]! : 1;
      const first = words[at] ?? 0;
      if (first < 2 || first + length - 1 > lastPage) return false;
      for (let page = first; page < first + length; page++) if (!unused.has(page) && unused.add(page)) listed++;
    }
    return true;
  };
  const visit = (page: number, depth: number): boolean => {
    const node = depth < DEEPEST && !unused.has(page) ? file.node(page) : undefined;
    unused.add(page);
    if (!node) return false;
    if ("children" in node) return node.children.every((child) => visit(child, depth + 1));
    return node.values.every((value) => list(file.value(value)));
  };
  if (free.root !== undefined && !visit(free.root, 0)) return undefined;
  return { unused, isComplete: 2 + listed + free.pages + main.pages === lastPage + 1 };
}
