/** What the engine needs to know about a link. A driver derives it from its profile. */
export interface LinkTraits {
  /** `radio`: one half-duplex channel that all neighbours share. `ip`: full duplex, with addresses. */
  medium: "radio" | "ip";
  /** Largest frame that the driver takes, before its own framing. */
  mtu: number;
  bitRate: number;
  /** What a byte costs on air: 8, more with bit stuffing or start and stop bits. */
  bitsPerByte: number;
  /** Delimiters and checksums that go on air with each frame. */
  framingBytes: number;
  /** Dead carrier before a burst, including any preamble. */
  keyUpMs: number;
  tailMs: number;
  /** Interleaver block: a burst is padded to whole blocks and heard a block at a time. 0 for none. */
  blockMs: number;
  /** An end marker that follows the frames of a burst, and is padded with them. */
  endMs?: number;
  /** For a modem that reports a carrier long before its data: from the start of a block until another station's does. */
  noticeMs?: number;
  /** Whether the radio itself waits for a clear channel. */
  carrierSense: boolean;
  /** Mean time that such a radio waits on a clear channel before it keys up. */
  accessMs: number;
  /** Time for a full frame to cross the cable between box and radio. */
  cableMs: number;
  /** The longest burst, which bounds the wait of another station's flash message. By default, from a turn's cost. */
  maxBurstMs?: number;
  /** The least that such a default is, if not 10 s. */
  usualBurstMs?: number;
  dutyCycle?: DutyLimit;
  /** For a modem that sends in one key-up only what it has when that begins: the airtime to give it at once. */
  batchMs?: number;
  /** For a device that says when it has sent. The reckoning of airtime then only fills the time between its reports. */
  saysSent?: SentReports;
}

export interface SentReports {
  /** Whether it reports each frame as that ends, or may keep its reports until it has no more to send. */
  after: "frame" | "burst";
  /** How much later than reckoned a report may come, as on a busy channel. After that the device has failed. */
  patienceMs: number;
}

export interface DutyLimit {
  /** Share of each window that this station may transmit for. */
  share: number;
  windowMs: number;
  /** The radio's device or address, so that the airtime used is kept when the link is renamed. */
  radio?: string;
  /**
   * For a modem that decides by itself when to key up. Each frame is charged as a burst of its own, with its airtime
   * multiplied by `stretch` and `extraMs` added. Timers go on using the likely airtime.
   */
  eachFrame?: { stretch: number; extraMs: number };
}

/** All the frames of one answer fit in this, so that stations can answer in turn without hearing each other. */
export const ANSWER_BYTES = 200;

/** How long the transmitter is keyed for the longest answer. */
export const answerAirMs = (traits: LinkTraits): number =>
  burstAirMs(traits, (ANSWER_BYTES * traits.bitsPerByte * 1000) / traits.bitRate);

export function frameAirMs(traits: LinkTraits, frameBytes: number): number {
  return ((frameBytes + traits.framingBytes) * traits.bitsPerByte * 1000) / traits.bitRate;
}

/** How long the transmitter is keyed for a burst whose frames take `framesMs`. */
export function burstAirMs(traits: LinkTraits, framesMs: number): number {
  const { keyUpMs, tailMs, blockMs, endMs = 0 } = traits;
  const dataMs = framesMs + endMs;
  return keyUpMs + (blockMs > 0 ? Math.ceil(dataMs / blockMs) * blockMs : dataMs) + tailMs;
}

/** The most airtime for frames in a burst that is keyed for no longer than `keyedMs`. */
export function framesWithinMs({ keyUpMs, tailMs, blockMs, endMs = 0 }: LinkTraits, keyedMs: number): number {
  const dataMs = keyedMs - keyUpMs - tailMs;
  return (blockMs > 0 ? Math.floor(dataMs / blockMs) * blockMs : dataMs) - endMs;
}

/** What a duty cycle is charged for one key-up whose frames take `framesMs`: the most that the radio can use. */
export function chargedAirMs(traits: LinkTraits, framesMs: number): number {
  const { stretch = 1, extraMs = 0 } = traits.dutyCycle?.eachFrame ?? {};
  return burstAirMs(traits, stretch * framesMs) + extraMs;
}

/** The most airtime for frames in one key-up that is charged no more than `chargeMs`. */
export function framesWithinChargeMs(traits: LinkTraits, chargeMs: number): number {
  const { stretch = 1, extraMs = 0 } = traits.dutyCycle?.eachFrame ?? {};
  return framesWithinMs(traits, chargeMs - extraMs) / stretch;
}
