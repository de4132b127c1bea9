import { ensureIn, type Context, type JournalSettings } from "../base/index.js";
import { END, nameKey, type Storage } from "../storage/index.js";
import { Book, type BookTables, type Content } from "./book.js";
import { Cursors } from "./cursors.js";
import { Losses } from "./losses.js";
import { JOURNAL_TABLES, type Traits } from "./tables.js";

const DEFAULTS = { storeShare: 0.2, maxAgeMs: 30 * 24 * 60 * 60 * 1000, maxBodyBytes: 2 ** 20 };
/** The journal and all other work together stay within this share of the store. */
const SHARE_WITH_WORK = 0.92;
/** A body is kept only if it is within this share of the journal, so that one message cannot empty it. */
const BODY_SHARE = 1 / 16;
/** One chunk's entries span at most this share of the age limit, so none outlives that limit by more. */
const SPAN_SHARE = 1 / 32;
const EVICTED_BYTES_A_STEP = 2 * 2 ** 20;

/** No application can have these names. */
const [STATION_BOOK, OPERATORS_BOOK] = ["", "!"];

/**
 * The stored journal. Each application has a book, and so do the operators. The largest book is evicted from first,
 * so a flood costs only its own history. The journal's room is not counted as used, so it never keeps work out.
 */
export class Books {
  settings: JournalSettings = {};
  /** The number of the latest entry. */
  last: number;
  readonly losses: Losses;
  readonly cursors: Cursors;
  private readonly tables: BookTables;
  private readonly byName = new Map<string, Book>();
  private date = { nowMs: NaN, wallMs: 0 };

  /** `parcelBytes` gives the room that parcels take, which the store's counters leave out. */
  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
    private readonly parcelBytes: () => number,
  ) {
    const chunks = storage.open(JOURNAL_TABLES.journalChunks);
    this.tables = { chunks, bodies: storage.open(JOURNAL_TABLES.journalBodies) };
    for (let [key] = chunks.keys("", 1); key !== undefined;) {
      const { prefix } = this.book(decodeURIComponent(key.slice(0, key.indexOf("/"))));
      [key] = chunks.keys("", 1, prefix + END);
    }
    this.losses = new Losses(storage.open(JOURNAL_TABLES.journalLosses));
    this.cursors = new Cursors(context.run, storage.open(JOURNAL_TABLES.journalRuns));
    this.last = Math.max(this.losses.last, this.cursors.latestStart, ...this.all.map(({ last }) => last));
    storage.budget.journalBytes = this.bytes;
  }

  get all(): Book[] {
    return [...this.byName.values()];
  }

  get isOn(): boolean {
    return this.settings.maxBytes !== 0;
  }

  get bytes(): number {
    let bytes = 0;
    for (const book of this.byName.values()) bytes += book.bytes;
    return bytes;
  }

  /** Its limit, or less while other work needs the room. */
  get maxBytes(): number {
    const spareBytes = this.storage.budget.journalRoomIn(SHARE_WITH_WORK) - this.parcelBytes();
    return Math.floor(Math.max(Math.min(this.configuredBytes, spareBytes), 0));
  }

  keepsBodyOf(size: number): boolean {
    return size <= Math.min(this.settings.maxBodyBytes ?? DEFAULTS.maxBodyBytes, BODY_SHARE * this.configuredBytes);
  }

  add(traits: Traits, content: Content, wallMs = this.stepWallMs): void {
    if (!this.isOn) return;
    this.cursors.noteEntry(++this.last);
    this.book(this.bookFor(traits)).add(this.last, Math.floor(wallMs), traits, content, SPAN_SHARE * this.maxAgeMs);
  }

  save(): void {
    for (const book of this.byName.values()) book.save();
  }

  /** Evicts what is too old, and what no longer fits. A step evicts as much as it added, and a bounded amount more. */
  trim(): void {
    const { timers } = this.context;
    let { bytes } = this;
    const { budget } = this.storage;
    const leastBytes = budget.journalBytes - EVICTED_BYTES_A_STEP;
    const maxBytes = bytes > 0 ? this.maxBytes : 0;
    while (bytes > 0) {
      const { all } = this;
      const oldest = all.reduce((one, other) => (other.oldestMs < one.oldestMs ? other : one));
      const dueMs = oldest.oldestMs + this.maxAgeMs + 1;
      const isOld = dueMs <= timers.poweredMs;
      if ((!isOld && bytes <= maxBytes) || bytes <= leastBytes) {
        timers.wakeAtPowered(bytes > maxBytes ? timers.poweredMs : dueMs);
        break;
      }
      const book = isOld ? oldest : all.reduce((one, other) => (other.bytes > one.bytes ? other : one));
      this.losses.add(book.evict());
      bytes = this.bytes;
    }
    budget.journalBytes = bytes;
    this.losses.save();
  }

  /** The date is read once in a step. */
  private get stepWallMs(): number {
    const { nowMs, wallMs } = this.context.timers;
    // eslint-disable-next-line no-restricted-syntax -- Only a cache.
    if (this.date.nowMs !== nowMs) this.date = { nowMs, wallMs: wallMs() };
    return this.date.wallMs;
  }

  private get configuredBytes(): number {
    return this.settings.maxBytes ?? DEFAULTS.storeShare * this.storage.budget.configuredBytes;
  }

  private get maxAgeMs(): number {
    return this.settings.maxAgeMs ?? DEFAULTS.maxAgeMs;
  }

  private bookFor({ kind, isIncoming, topic, source, owner }: Traits): string {
    const { grants } = this.context;
    // Another station names the owner of a reply, and must not be able to start books without limit.
    if (owner !== undefined) return grants.has(owner) ? owner : STATION_BOOK;
    if (!isIncoming) return kind === "operator" ? OPERATORS_BOOK : STATION_BOOK;
    return (source === undefined ? grants.consumerOf(topic!) : grants.ownerOf(topic!)) ?? STATION_BOOK;
  }

  private book(name: string): Book {
    return ensureIn(this.byName, name, () => new Book(this.context.timers, this.tables, nameKey(name)));
  }
}
