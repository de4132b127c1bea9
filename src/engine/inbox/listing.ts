import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { InboxEntry, Page } from "../../../protocol/api/types.js";
import type { Topic } from "../../../protocol/topic.js";
import { formatId, isOnTopic, placeKey, readPlaceKey, STREAM_KEY_LENGTH } from "../streams/index.js";
import type { Handover } from "./handover.js";
import type { InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import { laneOf } from "./stream-order.js";

/** How many messages and streams one call looks at, however few of them match. */
const MAX_SCANNED = 5000;
const LAST_PLACE = 2 ** 48 - 1;

type Standing = Pick<InboxEntry, "state" | "reason" | "heldBy">;

/** What waits in the inbox, stream by stream, and why. */
export class InboxListing {
  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly handover: Handover,
  ) {}

  page(
    { topic, topicContains, after, limit }: Params["inbox"],
    isCallers: (topic: Topic) => boolean,
  ): Page<InboxEntry> {
    if (after !== undefined && !/^[0-9a-f]{35}$/.test(after))
      throw new Refusal("invalid_params", "`after` must be the `next` of an earlier page.");
    let next = after ?? placeKey("0".repeat(STREAM_KEY_LENGTH), 0);
    let left = MAX_SCANNED;
    const start = readPlaceKey(next);
    let stored = this.messages.table.after(start.seq, start.stream);
    const messages: InboxEntry[] = [];
    for (let found = stored.next(); !found.done; found = stored.next()) {
      const { scope, number: seq, value: message } = found.value;
      const stream = this.streams.load(scope)!;
      const isShown = isOnTopic(stream.record.topic, topic, topicContains) && isCallers(stream.record.topic);
      if (left === 0 || (isShown && messages.length === limit)) {
        stored.return(undefined);
        return { messages, next };
      }
      left--;
      if (isShown || left === 0) next = placeKey(scope, isShown ? seq : LAST_PLACE);
      if (!isShown) {
        // The whole stream is passed over, so that another's backlog neither shows nor costs anything.
        stored.return(undefined);
        stored = this.messages.table.after(LAST_PLACE, scope);
        continue;
      }
      const standing = this.standing(stream, seq, message);
      messages.push({ ...this.handover.head(stream, seq, message), bytes: message.size, ...standing });
    }
    return { messages };
  }

  private isBehindUnapproved(stream: InStream): boolean {
    return [...this.streams.forConsumer(stream.consumerKey)]
      .filter((other) => other !== stream && other.record.ordered && laneOf(other) === laneOf(stream))
      .some((other) => other.record.arrivals > 0 && this.handover.needsApproval(other, other.head));
  }

  private standing(stream: InStream, seq: number, message: InboxMessage): Standing {
    const state = stream.ranges.at(seq);
    if (state === "rejected") return { state, reason: this.messages.detail(stream, seq)?.text };
    if (state === "handed") return { state: "handed" };
    if (this.handover.needsApproval(stream, seq)) {
      const fate = stream.record.replaced ? "box was replaced" : "station was removed from the net";
      return { state: "held", reason: `its sender's ${fate}, so an operator must approve or discard it` };
    }
    if (state === "orphaned") return { state: "waiting", reason: "its consumer left without a verdict" };
    if (state === "lapsed" || this.messages.hasExpired(message)) return { state: "expired" };
    if (state === "partial") return { state: "arriving" };
    if (!stream.record.ordered) return { state: "waiting" };
    if (this.isBehindUnapproved(stream))
      return { state: "held", reason: "its sender's earlier box left messages that need approval" };
    const awaited = this.handover.awaitedStream(stream);
    for (const earlier of awaited && awaited !== "unheard" ? [awaited, stream] : [stream]) {
      const hold = earlier.ranges.find(["rejected", "lapsed"])?.first;
      if (hold === undefined || (earlier === stream && hold > seq)) continue;
      const holder = this.messages.at(earlier, hold);
      return { state: "held", heldBy: holder && formatId(idOf(earlier, holder)), reason: "an earlier message failed" };
    }
    const hasGap = awaited === "unheard" || stream.ranges.at(stream.head) === undefined;
    return hasGap ? { state: "waiting", reason: "an earlier message has not come yet" } : { state: "waiting" };
  }
}
