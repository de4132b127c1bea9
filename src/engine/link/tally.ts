import { TALLY_FRAMES, type Item } from "../../../protocol/frame.js";

type Probe = Item & { kind: "probe" };

/** What this station has heard of one neighbour's link test. */
export class Tally {
  private heard: number[] = [];
  private first: { serial: number; atMs: number; burst: number } | undefined;
  private spanMs = 0;

  constructor(readonly test: number) {}

  add({ serial, index }: Probe, atMs: number): void {
    const latest = Math.max(serial, this.heard[0] ?? 0);
    this.heard = [...new Set([serial, ...this.heard])]
      .filter((kept) => kept > latest - TALLY_FRAMES)
      .sort((a, b) => b - a);
    if (serial < latest) return;
    if (this.first?.burst !== serial - index) this.first = { serial, atMs, burst: serial - index };
    this.spanMs = Math.round(atMs - this.first.atMs);
  }

  get item(): Item {
    const { test, heard, spanMs } = this;
    return { kind: "tally", test, heard, spanFrames: heard[0]! - this.first!.serial, spanMs };
  }
}
