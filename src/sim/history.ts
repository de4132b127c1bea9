import type { Call } from "../../protocol/api/methods.js";
import type { Notification } from "../../protocol/api/types.js";
import type { Answer } from "../api/session.js";

/** Something that an application or an operator could see happen at a box. */
export type Happening =
  | { kind: "power"; on: boolean }
  /** The disk was copied. Images are numbered across the whole simulation. */
  | { kind: "backup"; image: number }
  /** The disk was replaced by that image, or with none by an empty one. A `damaged` image may lack any record. */
  | { kind: "restore"; image?: number; damaged?: boolean }
  /** The disk now has only so much room for the store, or with none named, enough. */
  | { kind: "squeeze"; bytes?: number }
  | { kind: "call"; connection: number; ticket: number; call: Call }
  | { kind: "answer"; connection: number; ticket: number; answer: Answer }
  | { kind: "notification"; connection: number; notification: Notification }
  | { kind: "closed"; connection: number }
  | { kind: "log"; level: "info" | "warn" | "error"; text: string };

/** `box` differs from `station` only for a clone. */
export type Entry = Happening & { atMs: number; box: string; station: string };

/** One line for a person who is following a run. */
export function lineOf({ atMs, box, kind, ...details }: Entry): string {
  const shown = JSON.stringify(
    { ...details, station: undefined },
    function (this: Record<string, unknown>, key, value) {
      const original = this[key];
      if (original instanceof Error) return original.message;
      if (!(original instanceof Uint8Array)) return value as unknown;
      return `${Buffer.from(original.subarray(0, 16)).toString("latin1")} (${original.length} B)`;
    },
  );
  return `${(atMs / 1000).toFixed(3).padStart(10)} ${box} ${kind} ${shown}`;
}
