import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import { applicationTopic } from "../../../protocol/topic.js";
import { JOB_CHUNK, type Timers, type Work } from "../base/index.js";
import { groupsOf, type Directory, type PeerRuns } from "../membership/index.js";
import { fixedStation, parseId, stationAddress } from "../streams/index.js";
import { lifetimeEnd, newRecipient, RECIPIENT_BYTES, type RecipientState, type SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import type { Sending } from "./sending.js";

/** Those of the stations that the message named, or that are now in a group which it named. */
function addressees(message: SentMessage, stations: number[], members: Map<string, Set<number>>): number[] {
  const { groups = [], recipients } = message;
  // Before format 3 only its recipients show whom it named, and a replay may have added any but the first.
  const original = groups.length > 0 ? [] : recipients.filter(({ again }, at) => at === 0 || !again);
  const named = new Set(message.named ?? original.map(({ to }) => fixedStation(to)));
  return stations.filter((station) => named.has(station) || groups.some((group) => members.get(group)?.has(station)));
}

/** Retained messages: sending them to a station that lacks them, and letting them go. */
export class History {
  constructor(
    private readonly timers: Timers,
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly sending: Sending,
    private readonly peerRuns: PeerRuns,
  ) {}

  /** It counts first, so that a store without room refuses before anything has changed. */
  *replay({ topic, to, anyRecipient }: Params["replay"]): Work<{ count: number }> {
    const named = this.directory.resolve(to);
    const groups = new Map<string, Set<number>>();
    for (const [name, members] of groupsOf(this.directory.roster)) groups.set(name, new Set(members));
    const stationsFor = (message: SentMessage): number[] => (anyRecipient ? named : addressees(message, named, groups));
    let count = 0;
    yield* this.each(topic, (message) => (count += this.lacking(message, stationsFor(message)).length));
    if (count === 0) return { count };
    this.sending.admit(count * RECIPIENT_BYTES);
    count = 0;
    yield* this.each(topic, (message) => (count += this.sendTo(message, stationsFor(message))));
    return { count };
  }

  /** Sends each group's newcomers what was retained for that group. Returns how many messages that is. */
  *welcome(newcomers: ReadonlyMap<string, number[]>): Work<number> {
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

  *forget({ topic, before }: Params["forget"]): Work<{ count: number }> {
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
  private *each(topic: string | undefined, visit: (message: SentMessage) => unknown): Work {
    for (let after: string | undefined; ; yield) {
      const page = this.messages.history(topic === undefined ? topic : applicationTopic(topic), after, JOB_CHUNK);
      for (const { number } of page) visit(this.messages.numbered(number));
      if (page.length < JOB_CHUNK) return;
      after = page.at(-1)!.key;
    }
  }

  private lacking(message: SentMessage, stations: readonly number[]): RecipientState[] {
    if (message.recipients.every((recipient) => recipient.cause === "cancelled")) return [];
    if ((lifetimeEnd(message) ?? Infinity) <= this.timers.poweredMs) return [];
    const recipients = new Map(message.recipients.map((recipient) => [fixedStation(recipient.to), recipient]));
    return stations.flatMap((station) => {
      const recipient = recipients.get(station);
      if (!recipient) return newRecipient(stationAddress(station));
      if (recipient.places.length > 0) return [];
      return (
        recipient.status === "pass" ? this.peerRuns.hasResetSince(station, recipient) : recipient.cause === "expired"
      )
        ? recipient
        : [];
    });
  }

  private sendTo(message: SentMessage, stations: readonly number[]): number {
    const recipients = this.lacking(message, stations);
    const endMs = lifetimeEnd(message);
    for (const recipient of recipients) {
      const isNew = recipient.status === "pending";
      if (isNew) message.recipients.push(recipient);
      if (recipient.status === "pass") recipient.seen = true;
      recipient.again = true;
      recipient.unanswered = isNew ? undefined : [recipient.revision];
      recipient.revision = message.versions.at(-1)!.revision;
      this.sending.enqueue(message, recipient);
      if (endMs !== undefined) recipient.deadlineMs = endMs;
    }
    if (recipients.length > 0) this.messages.save(message, true);
    return recipients.length;
  }
}
