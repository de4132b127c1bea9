import type { DeviceReport } from "../../protocol/api/types.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { KnownDevice } from "./known-device.js";

/** What a device may still send of the frames that it was given. */
export interface Held {
  /** How long they may yet take to go. */
  forMs: number;
  /** If it may keep some for longer than that: how long this stays in doubt, should it never be heard from again. */
  doubtMs: number;
}

/** One radio or IP interface. It reconnects by itself, never throws, and knows nothing of messages. */
export interface Link {
  /** Its device or address, by which EMCON knows it under a new name. */
  readonly endpoint?: string;
  /** Of a radio. EMCON keeps its proof, so that it can be set up to receive after a restart. */
  readonly known?: KnownDevice;
  /** If its device transmits unasked: a sentence that says so, and what to do. */
  readonly transmitsByItself?: string;
  start(report: (event: LinkEvent) => void): void;
  /**
   * Sends the frames now, or drops them while down or silent. The caller paces a radio by airtime.
   * `to` is the `from` of an earlier frame; without it, an IP link sends to every configured peer and its multicast group.
   * `sent` is called once the frames are passed to the device or the network, and never for frames that are dropped.
   */
  transmit(frames: Uint8Array[], to?: string, sent?: () => void): void;
  /** Resolves once the driver has passed on the frames that it keeps back, which `silence` would throw away. */
  handedOver?(): Promise<void>;
  /**
   * May be called before `start`. With `on`, it resolves once what the radio already holds has left it, or once
   * waiting is of no more use. `notSilent` then tells which.
   */
  silence(on: boolean): Promise<void>;
  /** After `silence`: why the radio may still transmit, and what to do. */
  notSilent?(): string | undefined;
  /** Without `notSilent`: why the radio's silence is only reckoned, and how to be sure. */
  unproven?(): string | undefined;
  /** What the radio holds, or would hold if it were given `more`. Closing the link does not empty it. */
  held?(more?: Uint8Array[]): Held;
  /** Before `start`: what an earlier driver left in the same radio. */
  inherit?(held: Held): void;
  /** Undefined for a link with no device of its own. */
  device?(): DeviceReport;
  close(): Promise<void>;
}
