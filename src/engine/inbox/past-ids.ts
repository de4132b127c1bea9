import { EvictableTable, footprint, keyOf, numberOf, type Storage } from "../storage/index.js";
import { ID_SCOPE_LENGTH, idInScope, scopeOf, type MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import type { KnownId, VerdictBlock } from "./inbox-message.js";
import { INBOX_TABLES } from "./tables.js";

const BLOCK_IDS = 1024;
const WORD_IDS = 16;
/** What an id's two bits mean. 0 is for a message that no application saw. */
const VERDICTS = [undefined, "none", "fail", "pass"] as const;

const blockKey = (id: MessageId): string => scopeOf(id) + keyOf(Math.floor(id.number / BLOCK_IDS), 10);
const emptyBlock = (): VerdictBlock => ({
  words: Array<number>(BLOCK_IDS / WORD_IDS).fill(0),
  revisions: {},
  highest: 0,
});
const roomFor = (_: string, { revisions }: VerdictBlock): number => footprint(360) + 16 * Object.keys(revisions).length;

/** Keeps how older messages ended, in two bits each, so that a replay or a late copy is recognised for years. */
export class PastIds {
  readonly table: EvictableTable<VerdictBlock>;

  constructor(
    storage: Storage,
    private readonly forgotten: Forgotten,
  ) {
    this.table = new EvictableTable(storage, INBOX_TABLES.pastIds, "pastIds", roomFor);
  }

  get(id: MessageId): KnownId | undefined {
    const block = this.table.get(blockKey(id));
    const at = id.number % BLOCK_IDS;
    const verdict = block && VERDICTS[(block.words[Math.floor(at / WORD_IDS)]! >>> (2 * (at % WORD_IDS))) & 3];
    return verdict && { stream: "", seq: 0, verdict, seen: true, revision: block.revisions[at] };
  }

  add(id: MessageId, { verdict, seen, revision }: KnownId): void {
    if (verdict === "none" && !seen) return;
    const key = blockKey(id);
    const block = this.table.get(key) ?? emptyBlock();
    const at = id.number % BLOCK_IDS;
    const [word, shift] = [Math.floor(at / WORD_IDS), 2 * (at % WORD_IDS)];
    block.words[word] = ((block.words[word]! & ~(3 << shift)) | (VERDICTS.indexOf(verdict) << shift)) >>> 0;
    if (revision) block.revisions[at] = revision;
    block.highest = Math.max(block.highest, id.number);
    this.table.put(key, block);
  }

  trim(): void {
    this.table.trim((key) => {
      const lastInBlock = (numberOf(key.slice(ID_SCOPE_LENGTH)) + 1) * BLOCK_IDS - 1;
      this.forgotten.add(idInScope(key.slice(0, ID_SCOPE_LENGTH), this.table.get(key)?.highest ?? lastInBlock));
      return true;
    });
  }
}
