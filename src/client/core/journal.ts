import type { EntryPage } from "../../../protocol/api/journal-types.js";
import type { Channel } from "./channel.js";
import { Feed } from "./feed.js";
import type { FollowJournalOptions, JournalEntry, JournalPage, JournalQuery } from "./types.js";
import { objectsIn } from "./picture.js";
import { bytesOf, decodeBody, member } from "./received.js";
import type { Notice, WireEntry } from "./wire.js";

/** With this much unread, the socket is left alone, and the gateway waits. */
const UNREAD = { entries: 4096, bytes: 8 * 1024 * 1024 };

export function readJournal(channel: Channel, query: JournalQuery): Promise<JournalPage> {
  return new Promise<[EntryPage<unknown>, Buffer]>((resolve, reject) =>
    channel.request("journal", query, { resolve: (...reply) => resolve(reply), reject }),
  ).then((reply) => pageOf(...reply));
}

/** Goes through every page. The first entry after a loss says `missed`. */
export async function* listJournal(channel: Channel, query: JournalQuery): AsyncIterable<JournalEntry> {
  let { after } = query;
  let hasMissed = false;
  do {
    const { entries, next, missed } = await readJournal(channel, { ...query, after });
    hasMissed ||= missed === true;
    if (hasMissed && entries[0]) [entries[0].missed, hasMissed] = [true, false];
    yield* entries;
    after = next;
  } while (after !== undefined);
}

/** Follows the journal, and goes on from its cursor after each reconnection. */
export class Follower extends Feed<JournalEntry, FollowJournalOptions> {
  private readonly unread: JournalEntry[] = [];
  private unreadBytes = 0;
  private cursor = this.options.after;
  private hasMissed = false;

  protected subscribe(): void {
    const resolve = (reply: EntryPage<unknown>, line: Buffer): void => {
      const { entries, cursor, missed } = pageOf(reply, line);
      this.hasMissed ||= missed === true;
      for (const entry of entries) this.add(entry);
      this.cursor = cursor;
      this.started();
      this.wake();
    };
    const { topic, station, kind, id } = this.options;
    // The first page is not paced, and a reader that is behind can reconnect many times.
    const params = { topic, station, kind, id, after: this.cursor, limit: 1, follow: true };
    this.channel.request("journal", params, { resolve, reject: (error) => this.fail(error) }, false);
  }

  protected hear(notice: Notice, line: Buffer): void {
    if (notice.method === "entry" && !this.closed) this.add(entryOf(notice.params, () => member(line, "params")));
  }

  protected take(): JournalEntry | undefined {
    const entry = this.unread.shift();
    this.unreadBytes -= entry?.bodyBytes?.length ?? 0;
    if (!this.isFull(0.5) && this.channel.socket?.isPaused()) this.channel.socket.resume();
    return entry;
  }

  private add(entry: JournalEntry): void {
    if (this.hasMissed) [entry.missed, this.hasMissed] = [true, false];
    this.cursor = entry.cursor;
    this.unread.push(entry);
    this.unreadBytes += entry.bodyBytes?.length ?? 0;
    if (this.isFull(1)) this.channel.socket?.pause();
  }

  private isFull(share: number): boolean {
    return this.unread.length >= share * UNREAD.entries || this.unreadBytes >= share * UNREAD.bytes;
  }
}

function pageOf(page: EntryPage<unknown>, line: Buffer): JournalPage {
  let written: Buffer[] | undefined;
  const writtenAt = (at: number): Buffer => (written ??= objectsIn(member(member(line, "result"), "entries")))[at]!;
  return { ...page, entries: page.entries.map((entry, at) => entryOf(entry as WireEntry, () => writtenAt(at))) };
}

function entryOf({ body, bodyBase64, ...head }: WireEntry, written: () => Buffer): JournalEntry {
  if (body === undefined && bodyBase64 === undefined) return head;
  const decoded = decodeBody({ body, bodyBase64 });
  return { ...head, ...decoded, bodyBytes: bytesOf(decoded, written) };
}
