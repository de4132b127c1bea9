import { KINDS, type Kind, type Tally } from "./tally.js";

export interface Outcome {
  seed: number;
  breaches: string[];
  tally: Tally;
}

/** Adds up the seeds of one soak. */
export class Report {
  seeds = 0;
  readonly failed: number[] = [];
  private readonly met = new Map(KINDS.map((kind) => [kind, { times: 0, seeds: 0 }]));

  add({ seed, breaches, tally }: Outcome): void {
    this.seeds++;
    if (breaches.length > 0) this.failed.push(seed);
    for (const [kind, met] of this.met) {
      met.times += tally[kind] ?? 0;
      if (tally[kind]) met.seeds++;
    }
  }

  neverMet(): Kind[] {
    return KINDS.filter((kind) => this.met.get(kind)!.times === 0);
  }

  table(): string {
    const line = (kind: string, times: unknown, seeds: unknown) =>
      kind.padEnd(28) + String(times).padStart(10) + String(seeds).padStart(10);
    const rows = [...this.met].map(([kind, { times, seeds }]) => line(kind, times, seeds));
    return [line("WHAT HAPPENED", "TIMES", "IN SEEDS"), ...rows].join("\n");
  }
}
