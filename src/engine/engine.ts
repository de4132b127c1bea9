import { Context, type Input, type Random, type Step } from "./base/index.js";
import { Station, type StationOptions } from "./step/modules.js";
import type { Tx } from "./storage/index.js";

export interface EngineOptions extends StationOptions {
  random: Random;
  /** Shown to people and used for nothing else. */
  wallMs: () => number;
}

const READING = new Set(["status", "outbox", "inbox", "info", "roster", "monitor", "watch"]);
const onlyReads = (input: Input): boolean => input.kind === "call" && READING.has(input.call.method);

/**
 * A gateway's whole behaviour, with no sockets, timers, clock or randomness of its own. One engine is one run.
 * It loads what it needs in its first step, and must be thrown away if a step's transaction does not commit.
 */
export class Engine {
  private station: Station | undefined;
  private wakeAtMs = -Infinity;

  constructor(private readonly options: EngineOptions) {}

  step(tx: Tx, nowMs: number, inputs: Input[]): Step {
    const { options } = this;
    const station = (this.station ??= new Station(new Context(tx, nowMs, options.random, options.wallMs), options));
    station.context.begin(tx, nowMs);
    for (const input of inputs) station.up(input);
    // Some of the work on the way down is done at whatever step comes next, and a reader must not bring it forward.
    if (nowMs < this.wakeAtMs && inputs.every(onlyReads)) {
      station.delivery.finish();
      station.context.wake(this.wakeAtMs);
    } else station.down();
    const step = station.context.finish();
    this.wakeAtMs = step.wakeAtMs ?? Infinity;
    return step;
  }
}
