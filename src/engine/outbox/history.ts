import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import { PRECEDENCES, type Body } from "../../../protocol/api/types.js";
import { partCount } from "../../../protocol/records.js";
import { JOB_CHUNK, type Grants, type Timers, type Work } from "../base/index.js";
import { groupsOf, type Directory, type PeerRuns } from "../membership/index.js";
import { SHARES } from "../storage/index.js";
import { fixedStation, parseId, stationAddress } from "../streams/index.js";
import type { Admission } from "./admission.js";
import {
  isVisibleTo,
  lifetimeEnd,
  newRecipient,
  RECIPIENT_BYTES,
  type RecipientState,
  type SentMessage,
} from "./message.js";
import type { Messages } from "./messages.js";
import type { Sending } from "./sending.js";

/** Returns the `stations` that the message named, or that are now in a group which it named. */
function addressees(message: SentMessage, stations: number[], members: Map<string, Set<number>>): number[] {
  const { groups = [], recipients } = message;
  // Before format 3, only the recipients show whom it named, and a replay may have added any but the first.
  const original = groups.length > 0 ? [] : recipients.filter(({ again }, at) => at === 0 || !again);
  const named = new Set(message.named ?? original.map(({ to }) => fixedStation(to)));
  return stations.filter((station) => named.has(station) || groups.some((group) => members.get(group)?.has(station)));
}

/** Sends retained messages to the stations that lack them, and forgets retained messages. */
export class History {
  constructor(
    private readonly timers: Timers,
    private readonly grants: Grants,
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly sending: Sending,
    private readonly admission: Admission,
    private readonly peerRuns: PeerRuns,
  ) {}

  /** Counts before it sends, so that a refusal comes before anything has changed. */
  *replay({ topic, to, anyRecipient }: Params["replay"], caller: string | undefined): Work<{ count: number }> {
    const named = this.directory.resolve(to);
    const groups = new Map<string, Set<number>>();
    for (const [name, members] of groupsOf(this.directory.roster)) groups.set(name, new Set(members));
    const stationsFor = (message: SentMessage): number[] => (anyRecipient ? named : addressees(message, named, groups));
    const count = yield* this.sum(topic, caller, (message) => {
      const { length } = this.lacking(message, stationsFor(message));
      // The grant may have been lowered since the message was sent.
      if (length > 0) this.grants.requireUse(caller, PRECEDENCES[message.precedence]!);
      return length;
    });
    if (count === 0) return { count };
    this.admission.admit(count * RECIPIENT_BYTES, SHARES.send, caller);
    return { count: yield* this.sum(topic, caller, (message) => this.sendTo(message, stationsFor(message))) };
  }

  /** Sends each group's newcomers what was retained for that group. Returns how many messages that is. */
  sendToNewcomers(newcomers: ReadonlyMap<string, number[]>): Work<number> {
    return this.sum(undefined, undefined, (message) => {
      const joined = new Set(message.groups?.flatMap((group) => newcomers.get(group) ?? []));
      const stations = [...joined].filter((station) => this.directory.has(station));
      return this.sendTo(message, stations);
    });
  }

  *forget({ topic, before }: Params["forget"], caller: string | undefined): Work<{ count: number }> {
    const id = before === undefined ? undefined : parseId(before);
    if (before !== undefined && id?.station !== this.directory.self) {
      throw new Refusal("unknown_message", "`before` must be the id of a message that this station sent.");
    }
    // The id of a message that has been evicted still marks a point in the history.
    if (before !== undefined && caller !== undefined && this.messages.find(before)) this.messages.named(before, caller);
    const count = yield* this.sum(topic, caller, (message) => {
      if (message.number >= (id?.number ?? Infinity)) return 0;
      this.messages.stopRetaining(message);
      this.messages.save(message, false);
      return 1;
    });
    return { count };
  }

  retained(id: string, caller: string | undefined): { format: Body["format"]; bodyBase64: string } {
    const message = this.messages.named(id, caller);
    if (!message.retain) throw new Refusal("unknown_message", `The message ${id} is not retained.`);
    const version = message.versions.at(-1)!;
    const parts = Array.from({ length: partCount(version.size) }, (_, part) =>
      this.messages.bodyPart(message, version, part),
    );
    return { format: version.format, bodyBase64: Buffer.concat(parts, version.size).toString("base64") };
  }

  /** Visits a caller's retained messages on one topic or all, oldest first in a topic. Returns the sum of the results. */
  private *sum(
    topic: string | undefined,
    caller: string | undefined,
    visit: (message: SentMessage) => number,
  ): Work<number> {
    let [total, visited] = [0, 0];
    for (const number of this.messages.retainedOn(topic)) {
      const message = this.messages.numbered(number);
      if (isVisibleTo(message, caller)) total += visit(message);
      visited++;
      if (visited % JOB_CHUNK === 0) yield;
    }
    return total;
  }

  /** Returns a recipient for each of the stations that should be sent the message again, or for the first time. */
  private lacking(message: SentMessage, stations: readonly number[]): RecipientState[] {
    if (message.recipients.every((recipient) => recipient.cause === "cancelled")) return [];
    if ((lifetimeEnd(message) ?? Infinity) <= this.timers.poweredMs) return [];
    const recipients = new Map(message.recipients.map((recipient) => [fixedStation(recipient.to), recipient]));
    return stations.flatMap((station) => {
      const recipient = recipients.get(station);
      if (!recipient) return newRecipient(stationAddress(station));
      const isLacking =
        recipient.status === "pass" ? this.peerRuns.hasResetSince(station, recipient) : recipient.cause === "expired";
      return isLacking && recipient.places.length === 0 ? recipient : [];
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
    if (recipients.length === 0) return 0;
    this.messages.recorder.sent(message, recipients, undefined, "replay");
    this.messages.save(message, true);
    return recipients.length;
  }
}
