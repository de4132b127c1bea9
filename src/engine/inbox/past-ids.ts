import { sum } from "../base/index.js";
import { EvictableTable, footprint, keyOf, numberOf, type Storage } from "../storage/index.js";
import { ID_SCOPE_LENGTH, idInScope, scopeOf, type MessageId } from "../streams/index.js";
import type { Forgotten } from "./forgotten.js";
import type { KnownId, VerdictBlock } from "./inbox-message.js";
import { INBOX_TABLES } from "./tables.js";

const BLOCK_IDS = 1024;
const WORD_IDS = 16;
/** What an id's two bits mean. 0 is for a message that no application saw. */
const VERDICTS = [undefined, "none", "fail", "pass"] as const;

/** The topics of a block's other ids are not kept. */
const MAX_TOPICS = 16;
const UNKNOWN = "";

const blockKey = (id: MessageId): string => scopeOf(id) + keyOf(Math.floor(id.number / BLOCK_IDS), 10);
const emptyBlock = (topic: string): VerdictBlock => ({
  words: Array<number>(BLOCK_IDS / WORD_IDS).fill(0),
  revisions: {},
  highest: 0,
  topics: [[topic]],
});
const roomFor = (_: string, { revisions, topics = [] }: VerdictBlock): number =>
  footprint(360) +
  16 * Object.keys(revisions).length +
  sum(topics.map(([topic, ids]) => topic.length + (ids?.length ?? 0)));

function setTopic(block: VerdictBlock, at: number, topic: string): void {
  const topics = (block.topics ??= [[UNKNOWN]]);
  const find = (wanted: string): (typeof topics)[number] | undefined => topics.find(([each]) => each === wanted);
  const kept = find(topic) || topics.length < MAX_TOPICS ? topic : UNKNOWN;
  if (!find(kept)) topics.push([kept, new Uint8Array(BLOCK_IDS / 8)]);
  const entry = find(kept)!;
  // Decoded bytes can be a view of the store's own, so they are copied.
  if (entry[1]) entry[1] = entry[1].with(at >> 3, entry[1][at >> 3]! | (1 << (at % 8)));
}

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

  /** The encoded topic of a message that `get` finds, if that was kept. A reply is checked against it. */
  topicOf(id: MessageId): string | undefined {
    const at = id.number % BLOCK_IDS;
    const topics = this.get(id) && this.table.get(blockKey(id))?.topics;
    const [topic] = topics?.findLast(([, ids]) => !ids || (ids[at >> 3]! >> (at % 8)) & 1) ?? [UNKNOWN];
    return topic === UNKNOWN ? undefined : topic;
  }

  add(id: MessageId, { verdict, seen, revision }: KnownId, topic = UNKNOWN): void {
    if (verdict === "none" && !seen) return;
    const key = blockKey(id);
    const block = this.table.get(key) ?? emptyBlock(topic);
    const at = id.number % BLOCK_IDS;
    const [word, shift] = [Math.floor(at / WORD_IDS), 2 * (at % WORD_IDS)];
    block.words[word] = ((block.words[word]! & ~(3 << shift)) | (VERDICTS.indexOf(verdict) << shift)) >>> 0;
    if (revision) block.revisions[at] = revision;
    setTopic(block, at, topic);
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
