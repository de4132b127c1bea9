import type { LoggedFrame } from "../../protocol/api/link-types.js";
import type { LinkInfo, NotSilent } from "../../protocol/api/types.js";

export type LinkState = Pick<LinkInfo, "up" | "reason" | "fault" | "emcon" | "device"> & { notSilent?: NotSilent };

export interface Sample {
  /** Undefined until the driver has said whether the link is up. */
  state: LinkState | undefined;
  /** Since the last sample. A gateway's first sample has those that it had kept. */
  frames: LoggedFrame[];
  skipped: number;
}

/** A view of one link, through the gateway or on the device itself. Only `ask` makes it transmit. */
export interface Tap {
  /** How many stations one `ask` can name. */
  readonly maxAsked: number;
  sample(): Promise<Sample>;
  /** Asks these stations to answer. */
  ask(stations: string[]): Promise<void>;
  /** Why the latest `ask` could not be sent, as a sentence. */
  readonly hindrance: string | undefined;
  close(): Promise<void>;
}

export const SAMPLE_MS = 100;
