import { Context } from "./context.js";
import type { Input, Random, Step } from "./io.js";
import { Station, type StationOptions } from "./station.js";
import type { Tx } from "./store.js";

export interface EngineOptions extends StationOptions {
  random: Random;
  /** Shown to people and used for nothing else. */
  wallMs: () => number;
}

/**
 * A gateway's whole behaviour, with no sockets, timers, clock or randomness of its own. One engine is one run.
 * It loads what it needs in its first step, and must be thrown away if a step's transaction does not commit.
 */
export class Engine {
  private station: Station | undefined;

  constructor(private readonly options: EngineOptions) {}

  step(tx: Tx, nowMs: number, inputs: Input[]): Step {
    const { options } = this;
    const station = (this.station ??= new Station(new Context(tx, nowMs, options.random, options.wallMs), options));
    station.context.begin(tx, nowMs);
    for (const input of inputs) station.up(input);
    station.down();
    return station.context.finish();
  }
}
