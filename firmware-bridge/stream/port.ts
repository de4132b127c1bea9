import type { Attempt, Connection } from "../reconnector.js";

/** An open byte stream to a modem. Closing it discards what the modem has not yet taken. */
export interface Port extends Connection {
  /** For sentences: a device path or an address. */
  name: string;
  /** `taken` is never called if the port stalls or is lost. */
  write(bytes: Uint8Array, taken: () => void): void;
  onData(hear: (bytes: Uint8Array) => void): void;
}

export type OpenPort = (attempt: Attempt) => Promise<Port>;
