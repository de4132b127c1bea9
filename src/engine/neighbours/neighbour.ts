import { Loss, type LinkLoss } from "./loss.js";
import type { Report } from "./report.js";

const FAMILIAR_BURSTS = 3;

/** What is known of one station on one link. Nothing here outlives a restart. */
export class Neighbour {
  readonly loss: Loss;
  heardAtMs: number | undefined;
  /** Only an echo of one of our frames proves that it hears us. */
  answeredAtMs: number | undefined;
  /** Bursts in a row that it has not answered. */
  failures = 0;
  failingSinceMs = 0;
  /** Others were using the channel at the latest failure. */
  crowded = false;

  /** It announced radio silence, and has not been heard since. */
  silent = false;
  address: string | undefined;
  /** Of the net key that it was last heard under. */
  generation: number | undefined;
  report: Report | undefined;
  /** How many bursts of it we have heard since it became audible, and when the third came. */
  bursts = 0;
  familiarAtMs = Infinity;
  /** As routing last saw it: since when it has been audible, what the hop costs, and whether it relays for us. */
  metAtMs = 0;
  cost = 0;
  relaying = false;
  /** It turned up while it was being reached through a relay, and has not answered since. A recording would do the same. */
  mayBeReplayed = false;
  /** While it does not answer: when it may next be asked, and when it may next be sent data blind. */
  askAtMs = -Infinity;
  blindAtMs = -Infinity;
  servedAtMs = -Infinity;

  constructor(
    readonly station: number,
    linkLoss: LinkLoss,
  ) {
    this.loss = new Loss(linkLoss);
  }

  met(nowMs: number, wasRelayed: boolean): void {
    this.metAtMs = nowMs;
    this.mayBeReplayed = wasRelayed;
  }

  lost(): void {
    this.bursts = 0;
    this.familiarAtMs = Infinity;
  }

  heardBurst(nowMs: number): void {
    if (++this.bursts === FAMILIAR_BURSTS) this.familiarAtMs = nowMs;
  }

  answered(nowMs: number): void {
    this.answeredAtMs = nowMs;
    this.mayBeReplayed = false;
    this.failures = 0;
    this.hurry();
  }

  unanswered(nowMs: number, crowded = false): void {
    this.crowded = crowded;
    if (this.failures++ === 0) this.failingSinceMs = nowMs;
  }

  /** Something has changed at one end or the other, so old failures say little. */
  forgive(): void {
    this.failures = Math.min(this.failures, 1);
    this.hurry();
  }

  hurry(): void {
    this.askAtMs = this.blindAtMs = -Infinity;
  }
}
