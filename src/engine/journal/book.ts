import type { EntryHead } from "../../../protocol/api/journal-types.js";
import type { Body } from "../../../protocol/api/types.js";
import { PART_BYTES, partCount } from "../../../protocol/records.js";
import type { Timers } from "../base/index.js";
import { bodyFootprint, codec, END, footprint, keyOf, PAGE_BYTES, type Table } from "../storage/index.js";
import type { Chunk, Traits, Row } from "./tables.js";

/**
 * A chunk fits one page, because the last one is written again in each step that adds to it. The entries of one busy
 * step are written once, so they share four pages and one encryption.
 */
const CHUNK_BYTES = { manySteps: PAGE_BYTES - 112, oneStep: 4 * PAGE_BYTES - 112 };
const TRAITS_BYTES = 44;
const SHORT_BODY_BYTES = 1024;
/** A chunk ends when its long bodies take this much, so that evicting it frees little more than is needed. */
const LONG_BODIES_BYTES = 32 * 1024;

/** What an entry has besides its traits. */
export interface Content extends Pick<EntryHead, "seq" | "ageMs"> {
  idNumber?: number;
  fields?: Partial<EntryHead>;
  /** Without `bytes`, only the body's size is recorded. */
  body?: { format: Body["format"]; size: number; bytes?: Uint8Array };
}

export interface BookTables {
  chunks: Table<Chunk>;
  bodies: Table<Uint8Array>;
}

/** The chunk that entries are added to. */
interface Tail {
  chunk: Omit<Chunk, "rows">;
  savedRows: Uint8Array;
  newRows: Row[];
  bytes: number;
  longBodyBytes: number;
  openedAtMs: number;
}

const areSame = (one: Traits, other: Traits): boolean =>
  one.kind === other.kind &&
  one.topic === other.topic &&
  one.stream === other.stream &&
  one.status === other.status &&
  one.isIncoming === other.isIncoming &&
  one.source === other.source &&
  one.owner === other.owner &&
  one.application === other.application &&
  one.precedence === other.precedence &&
  one.idStation === other.idStation &&
  one.idRun === other.idRun &&
  one.stations.length === other.stations.length &&
  one.stations.every((station, at) => station === other.stations[at]);

function sizeOfTraits({
  topic = "",
  source = "",
  owner = "",
  application = "",
  stream = "",
  stations,
}: Traits): number {
  return TRAITS_BYTES + Buffer.byteLength(topic + source + owner + application + stream) + 3 * stations.length;
}

/** The most that a row takes in CBOR. Encoding each row to learn its size would double the cost of an entry. */
function sizeOfRow(row: Row): number {
  let bytes = 2;
  for (const field of row) {
    if (typeof field === "number") bytes += field < 0 || field >= 2 ** 32 ? 9 : field < 24 ? 1 : field < 65_536 ? 3 : 5;
    else if (typeof field === "string") bytes += field.length < 8 ? 1 + field.length : 3 + Buffer.byteLength(field);
    else bytes += typeof field === "object" ? 3 + field.length : 1;
  }
  return bytes;
}

/** Completes the row and adds it. Returns false if the chunk has other rows, and no room for this one. */
function addRow(tail: Tail, number: number, wallMs: number, traits: Traits, row: Row): boolean {
  const { chunk } = tail;
  const known = chunk.traits.findLastIndex((other) => areSame(traits, other));
  row[0] = number - chunk.first;
  row[1] = wallMs - chunk.wallMs;
  row[2] = known < 0 ? chunk.traits.length : known;
  const bytes = tail.bytes + sizeOfRow(row) + (known < 0 ? sizeOfTraits(traits) : 0);
  const maxBytes = tail.savedRows.length > 0 ? CHUNK_BYTES.manySteps : CHUNK_BYTES.oneStep;
  if (tail.bytes > 0 && bytes > maxBytes) return false;
  (chunk.traits[row[2]] ??= traits).last = number;
  tail.newRows.push(row);
  tail.bytes = bytes;
  return true;
}

/** One part of the journal: entries in order, added at one end and evicted a chunk at a time from the other. */
export class Book {
  /** The number of its last entry. */
  last = 0;
  private oldest: Pick<Chunk, "first" | "startBytes" | "poweredMs"> | undefined;
  private endBytes = 0;
  private tail: Tail | undefined;

  /** `prefix` starts the key of each of its records. */
  constructor(
    private readonly timers: Timers,
    private readonly tables: BookTables,
    readonly prefix: string,
  ) {
    const newest = this.chunkBefore(END);
    if (newest) [this.last, this.endBytes] = [newest.last, newest.endBytes];
    this.loadOldest();
  }

  /** The room that it takes, as of the last `save`. */
  get bytes(): number {
    return this.oldest ? this.endBytes - this.oldest.startBytes : 0;
  }

  /** The powered time of the oldest chunk's last entry. */
  get oldestMs(): number {
    return this.oldest?.poweredMs ?? Infinity;
  }

  /** `maxSpanMs` is how long one chunk may go on taking entries. */
  add(number: number, wallMs: number, traits: Traits, content: Content, maxSpanMs: number): void {
    const { idNumber, fields, body, seq, ageMs } = content;
    const longBody = body && body.size > SHORT_BODY_BYTES ? body.bytes : undefined;
    const json = fields && JSON.stringify(fields);
    const row: Row = body
      ? [0, 0, 0, idNumber, json, body.format, body.size, longBody ? true : body.bytes, seq, ageMs]
      : [0, 0, 0, idNumber, json];
    const { poweredMs } = this.timers;
    let { tail } = this;
    const isOpen = tail && tail.longBodyBytes < LONG_BODIES_BYTES && poweredMs <= tail.openedAtMs + maxSpanMs;
    const isAdded = isOpen && addRow(tail!, number, wallMs, traits, row);
    if (!tail || !isAdded) addRow((tail = this.startChunk(number, wallMs)), number, wallMs, traits, row);
    if (longBody) tail.longBodyBytes += this.putBody(number, longBody);
    tail.chunk.poweredMs = poweredMs;
    this.last = tail.chunk.last = number;
  }

  /** Writes the entries that were added. */
  save(): void {
    const { tail } = this;
    if (!tail || tail.newRows.length === 0) return;
    const { chunk, bytes, longBodyBytes } = tail;
    const rows = (tail.savedRows = Buffer.concat([tail.savedRows, codec.encode(tail.newRows)]));
    tail.newRows = [];
    chunk.hasLongBodies = longBodyBytes > 0;
    this.endBytes = chunk.endBytes = chunk.startBytes + footprint(bytes) + longBodyBytes;
    this.oldest ??= chunk;
    this.tables.chunks.put(this.keyAt(chunk.first), { rows, ...chunk });
  }

  /** Deletes the oldest chunk of a saved book that has one, and returns it. */
  evict(): Chunk {
    const { chunks, bodies } = this.tables;
    const key = this.keyAt(this.oldest!.first);
    const chunk = chunks.need(key);
    chunks.delete(key);
    if (chunk.first === this.tail?.chunk.first) this.tail = undefined;
    this.loadOldest();
    // This also finds the bodies of any earlier chunk that was lost to damage.
    const end = this.keyAt(chunk.last + 1);
    for (const part of chunk.hasLongBodies || !this.oldest ? bodies.walk(this.prefix, 32) : []) {
      if (part >= end) break;
      bodies.delete(part);
    }
    return chunk;
  }

  /** Yields the chunks that have entries after that one, oldest first. */
  *chunksAfter(number: number): Generator<Chunk> {
    if (number >= this.last) return;
    const { chunks } = this.tables;
    const from = keyOf(number + 1);
    const around = this.chunkBefore(from);
    if (around && around.last > number) yield around;
    if (around?.last === this.last) return;
    for (const key of chunks.walk(this.prefix, 64, from)) yield chunks.peek(key)!;
  }

  /** Yields the chunks that have entries before that one, newest first. */
  *chunksBefore(number: number): Generator<Chunk> {
    for (let chunk = this.chunkBefore(keyOf(number)); chunk; chunk = this.chunkBefore(keyOf(chunk.first))) yield chunk;
  }

  /** Returns an entry's long body, or undefined if damage has cost a part of it. */
  longBody(number: number, size: number): Uint8Array | undefined {
    const parts = Array.from({ length: partCount(size) }, (_, at) => this.tables.bodies.peek(this.partKey(number, at)));
    return parts.every((part) => part !== undefined) ? Buffer.concat(parts) : undefined;
  }

  private startChunk(first: number, wallMs: number): Tail {
    this.save();
    const { endBytes } = this;
    const { poweredMs } = this.timers;
    return (this.tail = {
      chunk: {
        first,
        last: first,
        startBytes: endBytes,
        endBytes,
        wallMs,
        poweredMs,
        hasLongBodies: false,
        traits: [],
      },
      savedRows: new Uint8Array(),
      newRows: [],
      bytes: 0,
      longBodyBytes: 0,
      openedAtMs: poweredMs,
    });
  }

  /** Returns the room that the body takes. */
  private putBody(number: number, bytes: Uint8Array): number {
    for (let at = 0; at < partCount(bytes.length); at++)
      this.tables.bodies.put(this.partKey(number, at), bytes.subarray(at * PART_BYTES, (at + 1) * PART_BYTES));
    return bodyFootprint(bytes.length);
  }

  private loadOldest(): void {
    const [key] = this.tables.chunks.keys(this.prefix, 1);
    const isTail = this.tail !== undefined && key === this.keyAt(this.tail.chunk.first);
    this.oldest = isTail ? this.tail!.chunk : key === undefined ? undefined : this.tables.chunks.peek(key);
  }

  private chunkBefore(suffix: string): Chunk | undefined {
    const key = this.tables.chunks.keyBefore(this.prefix + suffix);
    return key?.startsWith(this.prefix) ? this.tables.chunks.peek(key) : undefined;
  }

  private keyAt(number: number): string {
    return this.prefix + keyOf(number);
  }

  private partKey(number: number, part: number): string {
    return this.keyAt(number) + keyOf(part, 3);
  }
}
