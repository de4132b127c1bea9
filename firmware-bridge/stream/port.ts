import type { Attempt, Connection } from "../link/reconnector.js";

/** The control lines of a serial port. Both calls reject with a LinkError. */
export interface Lines {
  setRts(on: boolean): Promise<void>;
  read(): Promise<{ cts: boolean; dcd: boolean }>;
}

/** An open byte stream to a modem. Closing it discards what the modem has not yet taken, and lowers RTS. */
export interface Port extends Connection {
  /** For the start of a sentence: a device path or an address. */
  name: string;
  lines?: Lines;
  /** `taken` is never called if the port stalls or is lost. */
  write(bytes: Uint8Array, taken: () => void): void;
  onData(hear: (bytes: Uint8Array) => void): void;
}

/** `isSilent` tells whether the link is under EMCON. */
export type OpenPort = (attempt: Attempt, isSilent: () => boolean) => Promise<Port>;
