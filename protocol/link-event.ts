import type { LinkTraits } from "./airtime.js";
import type { LinkFault } from "./api/types.js";

/** What a driver tells the engine. */
export type LinkEvent =
  | { kind: "up"; traits: LinkTraits }
  /** `reason` is a sentence for a technician. It is reported when it changes, not on every retry. */
  | { kind: "down"; reason: string; fault?: LinkFault }
  /** `from` is the sender's address on an IP link. The receiver may keep `bytes`. */
  | { kind: "frame"; bytes: Uint8Array; from?: string }
  /** Another station's signal began or ended, from drivers that can tell before a frame is complete. */
  | { kind: "carrier"; busy: boolean }
  /**
   * On a link with `saysSent`: this frame has left the radio, and so have all that were given before it. `keyedMs` is
   * the most that the transmitter was keyed since the last such event, from a driver that knows.
   */
  | { kind: "sent"; frame: Uint8Array; keyedMs?: number };
