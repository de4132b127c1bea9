import type { LinkCounters } from "../../../protocol/api/types.js";
import { encodeFrame, type Frame } from "../../../protocol/frame.js";
import type { Context } from "../context.js";
import type { Keyring } from "../net/keyring.js";
import { FrameLog } from "./frame-log.js";

export const BLANK_FRAME: Frame = {
  precedence: 3,
  remainingMs: 0,
  more: false,
  repeat: false,
  asked: [],
  told: [],
  items: [],
};

/** Numbers and seals the frames of one link. */
export class Outlet {
  readonly counters: LinkCounters = {
    framesSent: 0,
    bytesSent: 0,
    airtimeMs: 0,
    repairsSent: 0,
    unanswered: 0,
    framesReceived: 0,
    bytesReceived: 0,
    damaged: 0,
    foreign: 0,
    replayed: 0,
    overrun: 0,
  };
  readonly log: FrameLog;
  /** Random, not stored: two boxes that boot from one disk image must not share nonces. */
  private readonly firstCounter: bigint;

  constructor(
    private readonly context: Context,
    private readonly keyring: Keyring,
    private readonly link: string,
  ) {
    this.firstCounter = Buffer.from(context.random.bytes(8)).readBigUInt64BE();
    this.log = new FrameLog(context, link, (this.firstCounter >> 40n).toString(36));
  }

  /** Frames are numbered from 0 in each run. */
  get nextFrame(): number {
    return this.counters.framesSent;
  }

  /** The number of the frame that an echo names, unless this run sent no such frame. */
  echoed(counter: number): number | undefined {
    const latest = this.nextFrame - 1;
    const frame = latest - Number(BigInt.asUintN(16, this.firstCounter + BigInt(latest - counter)));
    return frame < 0 ? undefined : frame;
  }

  seal(frame: Frame, generation?: number): Uint8Array {
    const counter = this.firstCounter + BigInt(this.counters.framesSent++);
    const sealed = this.keyring.sealHop(encodeFrame(frame), counter, generation);
    this.counters.bytesSent += sealed.length;
    return sealed;
  }

  transmit(frames: Uint8Array[], to?: string): void {
    for (const frame of frames) this.log.add(frame, "out", this.context.nowMs);
    if (frames.length > 0) this.context.output({ kind: "transmit", link: this.link, frames, to });
  }
}
