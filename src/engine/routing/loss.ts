/** Old samples fade, so that about this many recent frames decide. */
const MEMORY_FRAMES = 96;
const SHORT_FRAME_BYTES = 128;
/** A longer run of missed frames is an outage, and says little about the frames to come. */
const LONGEST_GAP = 6;
const MAX_LOSS = 0.75;
const LINK_WEIGHT_FRAMES = 8;

export class Tally {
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

  /** `link` counts the frames of all neighbours on the link. */
  constructor(private readonly link: Tally) {}

  /** Both directions count, since they share a path. While there are few samples, the link's other paths do too. */
  get share(): number {
    const { outward, inward, link } = this;
    const lost = outward.lost + inward.lost + (LINK_WEIGHT_FRAMES * link.lost) / (link.frames + 2);
    return Math.min(lost / (outward.frames + inward.frames + LINK_WEIGHT_FRAMES), MAX_LOSS);
  }

  /** For choices in which too little redundancy costs far more than too much: a short clean record proves little. */
  get cautiousShare(): number {
    return Math.min(this.share + 0.5 / (this.outward.frames + this.inward.frames + 4), MAX_LOSS);
  }

  heard(missedBefore: number, bytes: number): void {
    const missed = Math.min(missedBefore, LONGEST_GAP);
    this.inward.add(missed + 1, missed, bytes);
    this.link.add(missed + 1, missed, bytes);
    if (bytes <= SHORT_FRAME_BYTES) this.inwardShort.add(missed + 1, missed, bytes);
  }

  reported(frames: number, lost: number, bytes: number): void {
    if (frames > 0) for (const tally of [this.outward, this.link]) tally.add(frames, lost, bytes);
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
