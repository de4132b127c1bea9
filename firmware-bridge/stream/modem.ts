import type { LinkTraits } from "../../protocol/airtime.js";
import type { DeviceReport } from "../../protocol/api/types.js";
import type { LinkError } from "../link/link-error.js";
import type { Holder } from "./held-frames.js";
import type { Lines } from "./port.js";

/** How one family of devices speaks over a byte stream. One lives as long as its port is open. */
export interface Modem extends Holder {
  /**
   * The dialogue before the link is up. It runs under EMCON too, so it writes only with `greet` and `writeLocal`. It rejects with a
   * LinkError, or resolves with the traits that the device has corrected.
   */
  setUp?(): Promise<Partial<LinkTraits> | void>;
  /**
   * Set-up that could reach the air. It follows `setUp`, or under EMCON waits for the silence to end. Resolves with
   * false if a silence cut it short, and then runs again after that silence.
   */
  setUpAloud?(): Promise<boolean>;
  /** Writes one burst with `writeOnAir`. Never called under EMCON, on hold or during set-up. */
  send(frames: Uint8Array[]): void;
  /** The most frames that a device with `saysSent` takes. Each further one is given to `send` as `sent` makes room. */
  readonly holdsFrames?: number;
  /** Returns how many bytes turned out to be part of no frame and no answer. */
  hear(bytes: Uint8Array): number;
  /** Holds the bytes that are not yet a whole frame or answer. They count as unframed if they stay so. */
  readonly splitter: { readonly unfinishedBytes: number };
  /** Whether it still holds frames or keeps the radio keyed. Silence is not confirmed until this is false. */
  readonly busy?: boolean;
  /** EMCON began or ended. When it begins, a modem throws away the frames that it holds. */
  silence?(on: boolean): void;
  /** Stops its timers, and reports the end of whatever it has reported as begun. */
  close?(): void;
}

export type DeviceFacts = Omit<DeviceReport, "bytesRead" | "bytesUnframed">;

/** What a modem may do. After its `close`, writes and reports do nothing and waits reject. */
export interface ModemHost {
  /** For the start of a sentence: a device path or an address. */
  readonly name: string;
  readonly traits: LinkTraits;
  readonly silent: boolean;
  /** Whether this station is transmitting, reckoned from airtime. */
  readonly onAir: boolean;
  /** Undefined over TCP, unless the link has a rig. */
  readonly lines: Lines | undefined;

  /**
   * Writes the question that shows whether the device is `kind`, as in "an RNode". A radio of another kind would
   * transmit it, so under EMCON it waits until the device is known or the silence ends.
   */
  greet(bytes: Uint8Array, kind: string): Promise<void>;
  /** The device has said something that only one of this family says. */
  recognised(): void;
  /** Writes what stays in a device of this family, such as a query. Under EMCON only a known device gets it. */
  writeLocal(bytes: Uint8Array): void;
  /** Writes what could go on air. Under EMCON it writes nothing and returns false. */
  writeOnAir(bytes: Uint8Array, taken?: () => void): boolean;
  /**
   * For a device with `saysSent`: the oldest `frames` that `send` was given have left it, or it has given them up.
   * Infinity is all. `keyedMs` replaces their charge to the duty cycle, so it must never be less than the truth.
   */
  sent(frames: number, keyedMs?: number): void;
  /** On while the device is not ready. A bounded amount of frames then waits for a bounded time, and the rest are dropped. */
  hold(on: boolean): void;

  pause(ms: number): Promise<void>;
  /** Tries `find` now and after each `hear`. Resolves with its first result but undefined or false, or times out as undefined. */
  until<T>(find: () => T | undefined | false, timeoutMs: number): Promise<T | undefined>;
  /** Makes every `until` try again, after a change that `hear` did not bring. */
  recheck(): void;
  /** For a set-up that got no answer: `mute` if no stray byte came, else `garbled`. `kind` is like "an RNode". */
  noAnswer(kind: string): LinkError;
  /** The device restarted or failed. The link goes down, and begins again with a new modem. */
  readonly lost: (error: unknown) => void;

  /** The receiver may keep `bytes`. */
  frame(bytes: Uint8Array): void;
  /** A frame of this length, from another net, had the channel. */
  overheard(frameBytes: number): void;
  carrier(busy: boolean): void;
  learn(facts: DeviceFacts): void;
  /** A sentence about a fault that leaves the link up. */
  readonly warn: (text: string) => void;
}

export type CreateModem = (host: ModemHost) => Modem;
