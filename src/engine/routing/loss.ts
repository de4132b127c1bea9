/** Old samples fade, so that about this many recent frames decide. */
const MEMORY_FRAMES = 96;
const SHORT_FRAME_BYTES = 128;
/** A longer run of missed frames is an outage, and says little about the frames to come. */
const LONGEST_GAP = 6;
const MAX_LOSS = 0.75;

class Tally {
  frames = 0;
  lost = 0;
  meanBytes = 0;

  add(frames: number, lost: number, bytes: number): void {
    const kept = Math.exp(-frames / MEMORY_FRAMES);
    this.frames = this.frames * kept + frames;
    this.lost = this.lost * kept + lost;
    this.meanBytes += ((bytes - this.meanBytes) * frames) / this.frames;
  }

  /** The share that arrived, `sigmas` standard errors above or below what was counted (Wilson's interval). */
  survival(sigmas: number): number {
    const arrived = this.frames - this.lost;
    const spread = sigmas * Math.sqrt((arrived * this.lost) / Math.max(this.frames, 1) + sigmas ** 2 / 4);
    return (arrived + sigmas ** 2 / 2 + spread) / (this.frames + sigmas ** 2);
  }
}

/** Frame loss to and from one neighbour. */
export class Loss {
  private readonly outward = new Tally();
  private readonly inward = new Tally();
  private readonly inwardShort = new Tally();

  /** Both directions count, since they share a path; a few frames assumed good keep one loss from ruling. */
  get share(): number {
    const { outward, inward } = this;
    return Math.min((outward.lost + inward.lost) / (outward.frames + inward.frames + 2), MAX_LOSS);
  }

  heard(missedBefore: number, bytes: number): void {
    const missed = Math.min(missedBefore, LONGEST_GAP);
    this.inward.add(missed + 1, missed, bytes);
    if (bytes <= SHORT_FRAME_BYTES) this.inwardShort.add(missed + 1, missed, bytes);
  }

  reported(frames: number, lost: number, bytes: number): void {
    if (frames > 0) this.outward.add(frames, lost, bytes);
  }

  /**
   * The frame size that carries most. Smaller frames help only against bit errors, which show as long
   * frames faring clearly worse than short ones.
   */
  bestFrameBytes(mtu: number, overheadBytes: number): number {
    const { outward, inwardShort } = this;
    const extraBytes = outward.meanBytes - inwardShort.meanBytes;
    const ratio = outward.survival(1) / inwardShort.survival(-1);
    if (inwardShort.frames === 0 || extraBytes < overheadBytes || !(ratio < 1)) return mtu;
    const lossPerByte = -Math.log(ratio) / extraBytes;
    const best = (overheadBytes + Math.sqrt(overheadBytes ** 2 + (4 * overheadBytes) / lossPerByte)) / 2;
    return Math.min(Math.max(Math.round(best), 2 * overheadBytes), mtu);
  }
}
