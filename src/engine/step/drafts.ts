import type { WorkQueue } from "../base/index.js";
import { emptyDraft, type ParcelDraft } from "../custody/index.js";
import type { OutStream, ParcelRoom } from "../outbox/index.js";
import type { Modules } from "./modules.js";

/** Gathers what the inbox, the peers and the outbox have due, as drafts of parcels. */
export class Drafts {
  private readonly queues: Pick<WorkQueue<unknown>, "of" | "joined" | "takeJoined" | "isEmpty">[];

  constructor(private readonly modules: Modules) {
    this.queues = [modules.inbox.streams.owing, modules.peers.due, modules.outbox.streams.due];
  }

  get isEmpty(): boolean {
    return this.queues.every(({ isEmpty }) => isEmpty);
  }

  /** The stations that have come to have work at some precedence since `takeJoined`. */
  get joined(): number[] {
    return this.queues.flatMap((queue) => [...queue.joined]);
  }

  takeJoined(): number[] {
    return this.queues.some(({ joined }) => joined.size > 0) ? this.queues.flatMap((queue) => queue.takeJoined()) : [];
  }

  hasWork(station: number, precedence: number): boolean {
    return this.queues.some((queue) => queue.of(station, precedence).size > 0);
  }

  /** Starts a draft with the receipts and pings that are due. */
  takeReceipts(station: number, precedence: number): ParcelDraft {
    const { membership, inbox, peers } = this.modules;
    const draft = emptyDraft(station, precedence);
    // A station can be removed while a radio waits to answer it, and then there is no key to seal for it.
    if (!membership.directory.has(station)) return draft;
    inbox.receipts.fill(draft);
    peers.fill(draft);
    return draft;
  }

  /** Adds the messages, tombstones and probes that are due. */
  addMessages(draft: ParcelDraft, room: ParcelRoom, only?: OutStream[][]): ParcelDraft {
    this.modules.outbox.composer.fill(draft, room, only);
    this.modules.listeners.unicasts.stamp(draft);
    return draft;
  }
}
