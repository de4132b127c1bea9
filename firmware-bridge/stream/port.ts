import type { Attempt, Connection } from "../link/reconnector.js";

/** A radio's control lines: those of its serial port, or what its rigctld has in their place. Calls reject with a LinkError. */
export interface Lines {
  /** Calls take effect in their order. */
  key(on: boolean): Promise<void>;
  cts(): Promise<boolean>;
  dcd(): Promise<boolean>;
}

/** An open byte stream to a modem, with the radio unkeyed. Closing it discards what the modem has not yet taken, and unkeys. */
export interface Port extends Connection {
  /** For the start of a sentence: a device path or an address. */
  name: string;
  lines?: Lines;
  /** `taken` is never called if the port stalls or is lost. */
  write(bytes: Uint8Array, taken: () => void): void;
  onData(hear: (bytes: Uint8Array) => void): void;
}

export interface OpenPort {
  /** `isSilent` tells whether the link is under EMCON. */
  (attempt: Attempt, isSilent: () => boolean): Promise<Port>;
  /** A sentence for the operator, while a radio that can stay keyed with no port open is not known to be unkeyed. */
  mayBeKeyed?(): string | undefined;
}
