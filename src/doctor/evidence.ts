import type { LinkSettings } from "../../firmware-bridge/families.js";
import type { LoggedFrame } from "../../protocol/api/link-types.js";
import type { NeighbourInfo } from "../../protocol/api/types.js";
import type { LinkState } from "./tap.js";

export interface Holder {
  pid: number;
  program: string;
}

/** What the system says of a link's port. */
export interface PortFacts {
  /** The serial ports of this box, by stable name. */
  present: string[];
  /** Other programs that have it open. */
  holders: Holder[];
  /** `user` is the gateway's. */
  access?: { user: string; group: string; groupMay: boolean; userMay: boolean };
}

/** What the bytes turned out to be, when they made no frames. */
export type Fit = { baud?: number; profile?: string } | "text";

/** `atMs` counts from the start of the examination, and is negative for a frame that the gateway had kept. */
export type SeenFrame = Omit<LoggedFrame, "link" | "ageMs"> & { atMs: number };

/** All that was learnt about one link. */
export interface LinkEvidence {
  name: string;
  self: string;
  /** Unknown when the gateway runs a link that wilco.yaml no longer describes. */
  settings?: LinkSettings;
  port?: PortFacts;
  state?: LinkState;
  /** What a running gateway knew at the start. */
  neighbours: NeighbourInfo[];
  frames: SeenFrame[];
  /** Bytes that were part of no frame, during the examination. */
  noiseBytes: number;
  tookMs: number;
  /** A question with no answer after this long has gone unanswered. */
  answerMs: number;
  /** Why the neighbours were not asked, as a sentence. */
  hindrance?: string;
  fit?: Fit;
}

/** Fewer unanswered questions than this may be plain bad luck. */
export const MISSES_THAT_COUNT = 2;

/** What the evidence says of one other station. */
export interface Standing {
  name: string;
  /** During the examination. */
  heard: boolean;
  answered: boolean;
  silent: boolean;
  /** Our questions that it let go by: all of them, and those since it was first heard. */
  missed: number;
  missedSinceHeard: number;
  earlier?: NeighbourInfo;
}

export function standings({ self, frames, neighbours, tookMs, answerMs }: LinkEvidence): Standing[] {
  const now = frames.filter(({ atMs, verdict }) => atMs >= 0 && verdict === "ok");
  const heard = now.filter(({ direction, from }) => direction === "in" && from !== self);
  const overdue = now.filter(({ direction, atMs }) => direction === "out" && atMs + answerMs <= tookMs);
  const names = [
    ...neighbours.map(({ name }) => name),
    ...heard.flatMap(({ from }) => from ?? []),
    ...overdue.flatMap(({ asked }) => asked ?? []),
  ];
  return [...new Set(names)].map((name) => {
    const its = heard.filter(({ from }) => from === name);
    const earlier = neighbours.find((neighbour) => neighbour.name === name);
    const answered = its.some(({ told, items }) => told?.includes(self) && items?.includes("echo"));
    const missed = answered ? [] : overdue.filter(({ asked }) => asked?.includes(name));
    return {
      name,
      heard: its.length > 0,
      answered,
      silent: its.at(-1)?.items?.includes("silent") ?? earlier?.silent ?? false,
      missed: missed.length,
      missedSinceHeard: missed.filter(({ atMs }) => atMs >= (its[0]?.atMs ?? Infinity)).length,
      earlier,
    };
  });
}

/** Older news than this says nothing of the link as it is now. */
export const RECENT_MS = 5 * 60_000;

/** It said lately that it does not hear us. */
export const deniesHearingUs = ({ earlier }: Standing): boolean =>
  earlier?.hearsUs === false && earlier.lastHeardMs < RECENT_MS;
