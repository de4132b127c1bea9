// The results that are too small to have a name in types.ts. The client's public types use them, and cannot use
// methods.ts, because its types need zod.
import type { ProfileListing, SerialPortName } from "./link-types.js";
import type { NotSilent, Unproven } from "./types.js";

export interface Located {
  station: string;
  moving: boolean;
}

export interface RoundTrip {
  roundTripMs: number;
  path: string[];
}

export interface RosterApplied {
  version: number;
  /** False if the station had that very roster already. */
  applied: boolean;
}

export interface Announced {
  /** The links on which it was announced. */
  announced: string[];
}

export interface Exported {
  records: string[];
  next?: string;
}

export interface Silence {
  silent: string[];
  notSilent?: NotSilent[];
  unproven?: Unproven[];
}

export interface SerialPorts {
  ports: SerialPortName[];
}

export interface Profiles {
  profiles: ProfileListing[];
}
