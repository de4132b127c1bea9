import type { Refusal } from "../../../protocol/api/errors.js";
import type { EntryHead } from "../../../protocol/api/journal-types.js";
import type { Call, EngineMethod, Method, Results } from "../../../protocol/api/methods.js";
import type { Notification } from "../../../protocol/api/types.js";
import type { Fill } from "../../../protocol/fill.js";
import type { GrantTable } from "../../../protocol/grant.js";
import type { LinkEvent } from "../../../protocol/link-event.js";
import type { SealChecks } from "../../../protocol/seal-checks.js";

/** The source of randomness: the system's generator in a gateway, and a seeded one in the simulator. */
export interface Random {
  bytes(length: number): Uint8Array;
  /** From 0 up to but not including 1. */
  fraction(): number;
}

/** Where a call's reply goes. */
export interface Caller {
  connection: number;
  ticket: number;
  /** Whose socket the call came on. It is undefined on wilco.sock and admin.sock. */
  application?: string;
  isAdmin?: boolean;
}

export type EngineCall = Call<EngineMethod>;

/** What an operator did, for the journal. */
export type Action = Pick<EntryHead, "id" | "topic" | "source" | "application" | "socket" | "details"> & {
  action: string;
  wallMs: number;
};

/** What is left out has its default. A `maxBytes` of 0 turns the journal off. */
export interface JournalSettings {
  maxBytes?: number;
  maxAgeMs?: number;
  maxBodyBytes?: number;
}

/** What wilco.yaml decides. */
export interface EngineSettings {
  links: string[];
  /** Whether this station carries other stations' traffic. */
  relay: boolean;
  maxStoreBytes: number;
  applications?: GrantTable;
  journal?: JournalSettings;
}

export interface EngineOptions extends EngineSettings {
  fill: Fill;
  random: Random;
  wallMs: () => number;
  /** The most that the store's file could grow to on its disk. */
  diskBytes: () => number;
  /** See `Store.pagedBytes`. */
  pagedBytes?: () => number;
  version: string;
  /** Whether each step ends by checking the modules' invariants, as in the simulator. */
  checksInvariants?: boolean;
  /** The simulator's stations share these. */
  sealChecks?: SealChecks;
}

export type Input =
  | { kind: "settings"; settings: EngineSettings }
  /** The action was carried out by the loop or its caller, and is only to be recorded. */
  | { kind: "action"; action: Action }
  | { kind: "call"; caller: Caller; call: EngineCall }
  /** The connection has read everything up to the last `drain` output. */
  | { kind: "drained"; connection: number }
  | { kind: "closed"; connection: number }
  | { kind: "link"; link: string; event: LinkEvent; atMs: number }
  | { kind: "overrun"; link: string; frames: number }
  | { kind: "emcon"; link: string; on: boolean; announce: boolean };

export type Output =
  | { kind: "reply"; caller: Caller; result: Results[Method] }
  | { kind: "refusal"; caller: Caller; refusal: Refusal }
  | { kind: "notify"; connection: number; notification: Notification }
  /** No more notifications come for this connection until it answers `drained`. */
  | { kind: "drain"; connection: number }
  /** The connection has a subscription that its application may no longer have. The engine has forgotten it. */
  | { kind: "hangUp"; connection: number }
  /** The driver calls `sent` if it transmits the frames. `sent` only counts them, so it needs no step. */
  | { kind: "transmit"; link: string; frames: Uint8Array[]; to?: string; sent: () => void }
  /** The link has sent its last frame before radio silence. */
  | { kind: "quiet"; link: string }
  /** The roster or the net key has changed, and the fill's file must be written again. */
  | { kind: "fill"; fill: Fill }
  | { kind: "warn"; text: string };

export interface Step {
  outputs: Output[];
  /** When the next step is needed even if no input comes, or Infinity. */
  wakeAtMs: number;
  hasWritten: boolean;
}
