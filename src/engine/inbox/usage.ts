import { ensureIn, type Grants } from "../base/index.js";
import type { Shares } from "../outbox/index.js";
import type { InStream } from "./in-stream.js";

interface Waiting {
  bytes: number;
  bySender: Map<number, number>;
}

/** The room that waiting messages and their streams take, by the application that is to consume them, and by sender. */
export class InboxUsage {
  private readonly waiting = new Map<string | undefined, Waiting>();

  constructor(
    private readonly grants: Grants,
    private readonly shares: Shares,
  ) {}

  /** The application in whose share the stream is. Undefined if only wilco.sock may consume it. */
  applicationOf(stream: InStream): string | undefined {
    const { topic } = stream.record;
    if (stream.countedBytes > 0) return stream.countedFor;
    if (topic.kind === "gateway") return undefined;
    if (topic.kind === "application" && topic.role === "reply")
      return this.grants.applications.find((name) => name === topic.requester);
    return topic.kind === "event" ? this.grants.ownerOf(topic.listener) : this.grants.consumerOf(topic.name);
  }

  /** With `sender`, only that station's part. */
  bytesFor(application: string | undefined, sender?: number): number {
    const waiting = this.waiting.get(application);
    return (sender === undefined ? waiting?.bytes : waiting?.bySender.get(sender)) ?? 0;
  }

  count(stream: InStream): void {
    const { arrivals, bytes, charged } = stream.record;
    this.add(stream, (arrivals > 0 ? bytes + charged : 0) - stream.countedBytes);
  }

  /** Moves the stream to the share of the application that may now consume it. */
  recount(stream: InStream): void {
    this.add(stream, -stream.countedBytes);
    this.count(stream);
  }

  private add(stream: InStream, bytes: number): void {
    if (bytes === 0) return;
    const { from } = stream.record;
    const application = (stream.countedFor = this.applicationOf(stream));
    const waiting = ensureIn(this.waiting, application, () => ({ bytes: 0, bySender: new Map<number, number>() }));
    stream.countedBytes += bytes;
    waiting.bytes += bytes;
    waiting.bySender.set(from, (waiting.bySender.get(from) ?? 0) + bytes);
    if (application !== undefined) this.shares.countReceived(application, bytes);
  }
}
