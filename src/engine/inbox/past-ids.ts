import type { Context } from "../base/index.js";
import { EvictionQueue, footprint, keyOf, numberOf, type Table } from "../storage/index.js";
import { ID_SCOPE_LENGTH, idInScope, scopeOf, type MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import type { KnownId } from "./inbox-message.js";

const BLOCK_IDS = 1024;
const WORD_IDS = 16;
/** An id's two bits. 0 is for one that no application saw. */
const VERDICTS = [undefined, "none", "fail", "pass"] as const;

/** Consecutive message numbers from one run of one sender. */
interface Block {
  words: number[];
  /** The corrections that passed, by position in the block. */
  revisions: Record<number, number>;
  highest: number;
}

const keyFor = (id: MessageId): string => scopeOf(id) + keyOf(Math.floor(id.number / BLOCK_IDS), 10);
const roomFor = ({ revisions }: Block): number => footprint(360) + 16 * Object.keys(revisions).length;

/** How older messages ended, in two bits each, so that a replay or a late copy is known for years. */
export class PastIds {
  private readonly table: Table<Block>;
  private readonly queue: EvictionQueue;
  /** The blocks that have changed in this step. */
  private readonly changed = new Set<string>();

  constructor(
    context: Context,
    private readonly forgotten: Forgotten,
  ) {
    this.table = context.tables.table("pastIds");
    this.queue = new EvictionQueue(context, "pastIds");
  }

  get(id: MessageId): KnownId | undefined {
    const block = this.table.get(keyFor(id));
    const at = id.number % BLOCK_IDS;
    const verdict = block && VERDICTS[(block.words[Math.floor(at / WORD_IDS)]! >>> (2 * (at % WORD_IDS))) & 3];
    return verdict && { stream: "", seq: 0, verdict, seen: true, revision: block.revisions[at] };
  }

  add(id: MessageId, { verdict, seen, revision }: KnownId): void {
    if (verdict === "none" && !seen) return;
    const key = keyFor(id);
    const block = this.table.get(key) ?? {
      words: new Array<number>(BLOCK_IDS / WORD_IDS).fill(0),
      revisions: {},
      highest: 0,
    };
    const at = id.number % BLOCK_IDS;
    const [word, shift] = [Math.floor(at / WORD_IDS), 2 * (at % WORD_IDS)];
    block.words[word] = ((block.words[word]! & ~(3 << shift)) | (VERDICTS.indexOf(verdict) << shift)) >>> 0;
    if (revision) block.revisions[at] = revision;
    block.highest = Math.max(block.highest, id.number);
    this.table.put(key, block);
    this.changed.add(key);
  }

  *queueAll(): Generator<void> {
    for (const key of this.table.walk()) {
      if (this.table.get(key) && !this.queue.has(key)) this.changed.add(key);
      yield;
    }
  }

  trim(storeBytes: number): void {
    for (const key of this.changed) this.queue.add(key, roomFor(this.table.need(key)));
    this.changed.clear();
    this.queue.trim(storeBytes, (key) => {
      const lastInBlock = (numberOf(key.slice(ID_SCOPE_LENGTH)) + 1) * BLOCK_IDS - 1;
      this.forgotten.add(idInScope(key.slice(0, ID_SCOPE_LENGTH), this.table.get(key)?.highest ?? lastInBlock));
      this.table.delete(key);
      return true;
    });
  }
}
