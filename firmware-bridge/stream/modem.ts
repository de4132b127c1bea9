import type { LinkEvent } from "../../protocol/link-event.js";

/** How one family of devices speaks over a byte stream. One lives as long as its port is open. */
export interface Modem {
  /** Commands that the device needs before its first frame. */
  setup(): Uint8Array;
  /** One burst, to be written in one piece. */
  encode(frames: Uint8Array[]): Uint8Array;
  /** `onAir`: this station is transmitting, so the bytes are no other station's signal. */
  hear(bytes: Uint8Array, onAir: boolean): void;
  /** Reports the end of whatever it has reported as begun. */
  close(): void;
}

export type CreateModem = (report: (event: LinkEvent) => void) => Modem;
