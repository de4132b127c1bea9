import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { EVERYONE, type Roster } from "../../../protocol/roster.js";
import { JOB_CHUNK, type Context, type Work } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Peers } from "../peers/index.js";
import { parseId } from "../streams/index.js";
import { lifetimeEnd, type RecipientState, type SentMessage } from "./message.js";
import { ROW_BYTES, type Messages } from "./messages.js";
import { newRow, type Sending } from "./sending.js";

/** Each group's members, with `all` among the groups. */
export const groupsOf = (roster: Roster): Map<string, number[]> =>
  new Map([
    [EVERYONE, roster.members.map(({ number }) => number)],
    ...roster.groups.map(({ name, members }) => [name, members] as const),
  ]);

/** Those of the stations that the message named, or that are now in a group which it named. */
function addressees(message: SentMessage, stations: number[], members: Map<string, Set<number>>): number[] {
  const { groups = [], rows } = message;
  // Before format 3 only its rows show whom it named, and a replay may have added any but the first.
  const original = groups.length > 0 ? [] : rows.filter(({ again }, at) => at === 0 || !again);
  const named = new Set(message.named ?? original.map(({ station }) => station));
  return stations.filter((station) => named.has(station) || groups.some((group) => members.get(group)?.has(station)));
}

/** Retained messages: sending them to a station that lacks them, and letting them go. */
export class History {
  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly outbox: Sending,
    private readonly peers: Peers,
  ) {}

  /** It counts first, so that a store without room refuses before anything has changed. */
  *replay({ topic, to, anyRecipient }: Params["replay"]): Work {
    const named = this.directory.resolve(to);
    const groups = new Map<string, Set<number>>();
    for (const [name, members] of groupsOf(this.directory.roster)) groups.set(name, new Set(members));
    const stationsFor = (message: SentMessage): number[] => (anyRecipient ? named : addressees(message, named, groups));
    let count = 0;
    yield* this.each(topic, (message) => (count += this.lacking(message, stationsFor(message)).length));
    if (count === 0) return { count };
    this.outbox.admit(count * ROW_BYTES);
    count = 0;
    yield* this.each(topic, (message) => (count += this.sendTo(message, stationsFor(message))));
    return { count };
  }

  /** Sends each group's newcomers what was retained for that group. Returns how many messages that is. */
  *welcome(newcomers: ReadonlyMap<string, number[]>): Generator<void, number, void> {
    let count = 0;
    yield* this.each(undefined, (message) => {
      const stations = new Set(message.groups?.flatMap((group) => newcomers.get(group) ?? []));
      count += this.sendTo(
        message,
        [...stations].filter((station) => this.directory.has(station)),
      );
    });
    return count;
  }

  *forget({ topic, before }: Params["forget"]): Work {
    const id = before === undefined ? undefined : parseId(before);
    if (before !== undefined && id?.station !== this.directory.self) {
      throw new Refusal("unknown_message", "`before` must be the id of a message that this station sent.");
    }
    let count = 0;
    yield* this.each(topic, (message) => {
      if (message.number >= (id?.number ?? Infinity)) return;
      this.messages.stopRetaining(message);
      this.messages.save(message, false);
      count++;
    });
    return { count };
  }

  /** Oldest first within a topic. */
  private *each(topic: string | undefined, visit: (message: SentMessage) => unknown): Generator<void, void, void> {
    for (let after: string | undefined; ; yield) {
      const page = this.messages.history(topic, after, JOB_CHUNK);
      for (const { number } of page) visit(this.messages.numbered(number));
      if (page.length < JOB_CHUNK) return;
      after = page.at(-1)!.key;
    }
  }

  private lacking(message: SentMessage, stations: readonly number[]): RecipientState[] {
    if (message.rows.every((row) => row.cause === "cancelled")) return [];
    if ((lifetimeEnd(message) ?? Infinity) <= this.context.poweredMs) return [];
    const rows = new Map(message.rows.map((row) => [row.station, row]));
    return stations.flatMap((station) => {
      const row = rows.get(station);
      if (!row) return newRow(station);
      if (row.slots.length > 0) return [];
      return (row.status === "pass" ? this.peers.hasLost(row) : row.cause === "expired") ? row : [];
    });
  }

  private sendTo(message: SentMessage, stations: readonly number[]): number {
    const rows = this.lacking(message, stations);
    const endMs = lifetimeEnd(message);
    for (const row of rows) {
      const isNew = row.status === "pending";
      if (isNew) message.rows.push(row);
      if (row.status === "pass") row.seen = true;
      row.again = true;
      row.unanswered = isNew ? undefined : [row.revision];
      row.revision = message.versions.at(-1)!.revision;
      this.outbox.enqueue(message, row);
      if (endMs !== undefined) row.deadlineMs = endMs;
    }
    if (rows.length > 0) this.messages.save(message, true);
    return rows.length;
  }
}
