type Sign = "frame" | "gap" | "signal";

/** Whether the channel is in use, from what the modem says. Each sign lapses by itself, so none can block the link. */
export class ChannelWatch {
  private readonly signs = new Map<Sign, NodeJS.Timeout>();
  private isLastFrame = false;

  constructor(
    /** From the end of one modem frame until the next of its burst is noticed. */
    private readonly gapMs: number,
    private readonly longestBlockMs: number,
    /** `inBurst` is another ARDOP station's burst, and `busy` is that or any other signal. */
    private readonly report: (state: { busy: boolean; inBurst: boolean }) => void,
  ) {}

  /** The modem began or ceased to receive one of its frames. */
  receiving(on: boolean): void {
    if (on) this.isLastFrame = false;
    else if (this.signs.has("frame") && !this.isLastFrame) this.set("gap", this.gapMs);
    this.set("frame", on ? this.longestBlockMs : 0);
  }

  /** No modem frame follows this one. The data port may say so before or after the command port ends the frame. */
  burstEnded(): void {
    this.isLastFrame = true;
    this.set("gap", 0);
  }

  /** The busy detector. What outlasts any modem frame is noise, or a signal that will not make way. */
  signal(on: boolean): void {
    this.set("signal", on ? 2 * this.longestBlockMs : 0);
  }

  clear(): void {
    for (const sign of this.signs.keys()) this.set(sign, 0);
  }

  private set(sign: Sign, forMs: number): void {
    const { signs } = this;
    clearTimeout(signs.get(sign));
    if (forMs === 0) signs.delete(sign);
    else
      signs.set(
        sign,
        setTimeout(() => this.set(sign, 0), forMs),
      );
    this.report({ busy: signs.size > 0, inBurst: signs.has("frame") || signs.has("gap") });
  }
}
