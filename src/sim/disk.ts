import type { Store, Tx } from "../engine/storage/index.js";
import type { MemoryStore, Staged } from "../store/memory-store.js";
import type { VirtualTime } from "./virtual-time.js";

/** The failure that a story asked for, as against one that the engine threw. */
export class DiskFailure extends Error {}

export interface DiskEvents {
  /** The power may go within either of these. */
  beforeCommit(): void;
  afterCommit(): void;
  commitFails(): boolean;
}

const STEP_MS = 0.02;
const MAX_STEPS_WITHOUT_REST = 50_000;

/** A store as one boot of a box sees it: a sync takes time, may fail, and is lost if the power goes first. */
export class Disk implements Store {
  /** No step is under way. */
  isIdle = true;
  private staged: Staged<unknown> | undefined;
  private cancel: (() => void) | undefined;
  private powered = true;
  private lastStepEndedMs = -1;
  private stepsWithoutRest = 0;
  private freeAtMs = -1;

  constructor(
    private readonly store: MemoryStore,
    private readonly time: VirtualTime,
    private readonly syncMs: () => number,
    private readonly events: DiskEvents,
    readonly diskBytes: () => number = () => Infinity,
  ) {}

  /** Steps that begin at this very moment take no time, unless they write. */
  makeStepsFree(): void {
    this.freeAtMs = this.time.nowMs();
  }

  transact<T>(work: (tx: Tx) => T): Promise<T> {
    this.watchForSpinning();
    this.isIdle = false;
    return new Promise((resolve, reject: (error: Error) => void) => {
      this.cancel = this.time.after(this.freeAtMs === this.time.nowMs() ? 0 : STEP_MS, () => {
        let staged: Staged<T>;
        try {
          this.staged = staged = this.store.stage(work);
        } catch (error) {
          this.isIdle = true;
          return reject(error as Error);
        }
        const finish = (): void => {
          const failure = this.land(staged);
          this.isIdle = true;
          this.lastStepEndedMs = this.time.nowMs();
          if (failure) reject(failure);
          else resolve(staged.result);
        };
        if (staged.writes) this.cancel = this.time.after(this.syncMs(), finish);
        else finish();
      });
    });
  }

  cutPower(): void {
    this.powered = false;
    this.cancel?.();
    this.staged?.rollBack();
    this.staged = undefined;
  }

  private land(staged: Staged<unknown>): DiskFailure | undefined {
    if (staged.writes) this.events.beforeCommit();
    if (!this.powered) return new DiskFailure("the power went");
    this.staged = undefined;
    if (staged.writes && this.events.commitFails()) {
      staged.rollBack();
      return new DiskFailure("the disk refused a write");
    }
    staged.commit();
    if (staged.writes) this.events.afterCommit();
    return undefined;
  }

  private watchForSpinning(): void {
    this.stepsWithoutRest = this.time.nowMs() === this.lastStepEndedMs ? this.stepsWithoutRest + 1 : 0;
    if (this.stepsWithoutRest === MAX_STEPS_WITHOUT_REST) {
      this.time.abort(new Error(`A gateway took ${MAX_STEPS_WITHOUT_REST} steps without a rest: it is spinning.`));
    }
  }
}
