import type { Location } from "../../../protocol/event-records.js";
import type { SourceLane } from "../../../protocol/hand-off.js";
import type { Work } from "../base/index.js";
import { INBOX_TABLES } from "../inbox/index.js";
import { OUTBOX_TABLES } from "../outbox/index.js";
import { defineTable, keyOf, type RebuildContext } from "../storage/index.js";
import { parseId } from "../streams/index.js";

/**
 * A unicast listener that this station answers for. `arrived`: its events are kept until it registers here. `leaving`:
 * the verdicts in hand are awaited. `left`: it has been given up, and its hand-off is on its way. `stranded`: the
 * hand-off failed, and only its state is kept, for a takeover here.
 */
export interface Resident {
  stage: "arrived" | "live" | "leaving" | "left" | "stranded";
  unicastFrom: string[];
  /** JSON text: the state that the listener brought, or while it leaves, the state that it takes. */
  state?: string;
  /** The station that the listener came from, or is going to. */
  other?: number;
  /** The id of the message that carries its hand-off. */
  handOff?: string;
  /** The latest claim may not have reached the net yet. */
  unannounced?: boolean;
  /** The record is from a backup, and the listener has yet to get a new registration. */
  restored?: boolean;
  /** The listener was taken over here, and no other station has sent it an event yet. */
  bid?: Bid;
}

export interface Bid {
  /** The id of the message that tells every station, if the name was unknown here. Until each has it, any may object. */
  notice?: string;
  /** The name was unknown here, and the claim is yet to be confirmed. */
  isNew: boolean;
}

/** What a station notes for itself beside a claim. */
export interface Marks {
  /** The listener has been here, and each claim since was an heir's. Absent in a store of format 3 or earlier. */
  wasHere?: boolean;
  /** The registration of a listener here that gave way to a stranger's. */
  yielded?: number;
  /** No claim was known that this registration could be checked against. */
  isFirstHeard?: boolean;
  /** A third station told of the claim, so a takeover does not rely on it. */
  isHearsay?: boolean;
  /** This station's events with lower numbers were for an earlier instance. */
  firstEvent?: number;
}

export interface StoredLocation extends Omit<Location, "registration" | "instance">, Marks {
  /** `beganAtMs` is in this store's powered time. */
  instance?: { id: number; isFirst: boolean; beganAtMs: number };
  /** Absent in a store of format 3 or earlier. */
  registration?: number;
  /** The epoch was first known for another registration, so it does not count this one's moves. */
  inherited?: boolean;
  /** The station that the listener moved to from here, until a claim names any other station. */
  wentTo?: number;
  /** How often the station was known to have lost its store when the listener was first said to be there, if ever. */
  resets?: number;
}

/** What one source has sent to one listener. `stay` counts the source's moves here. A stream belongs to one stay. */
export type SourceCount = Omit<SourceLane, "listener"> & { stay: number };

export const LISTENER_TABLES = {
  residents: defineTable<Resident>({
    prefix: "R",
    rebuild: "module",
    restore: (resident) => ({ ...resident, restored: true }),
  }),
  locations: defineTable<StoredLocation>({ prefix: "y", rebuild: "copy" }),
  heardLocations: defineTable<StoredLocation>({ prefix: "+", rebuild: "copy" }),
  /** Whether this store has ever dropped a name that it answered for. A backup cannot tell. */
  hasDropped: defineTable<boolean>({ prefix: "=", rebuild: "copy", restore: () => false }),
  sourceCounts: defineTable<SourceCount>({ prefix: "1", rebuild: "copy" }),
};

/** A listener is lost if either of its records is. It must then register again, as after a wipe. */
export function* rebuildListeners(rebuild: RebuildContext): Work {
  const { residents, locations } = LISTENER_TABLES;
  const lost = new Set<string>();
  for (const [key, resident] of rebuild.scan(residents)) {
    const handOff = resident.stage === "left" ? parseId(resident.handOff!) : undefined;
    if (handOff && rebuild.hasLost(OUTBOX_TABLES.messages, keyOf(handOff.number))) resident.stage = "stranded";
    if (rebuild.hasLost(locations, key)) lost.add(decodeURIComponent(key));
    else yield rebuild.put(residents, key, resident);
  }
  for (const [, { topic }] of rebuild.mayLack(residents) ? rebuild.scan(INBOX_TABLES.inStreams) : []) {
    if (topic.kind === "event" && rebuild.hasLost(residents, encodeURIComponent(topic.listener)))
      lost.add(topic.listener);
    yield;
  }
  rebuild.losses.listeners = [...lost];
}
