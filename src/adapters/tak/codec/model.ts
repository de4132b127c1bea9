import type { CodeBit } from "./arithmetic.js";

interface Tally {
  counts: Map<string, number>;
  misses: number;
}

/** Bounds the work for one symbol. */
const MAX_SYMBOLS = 128;

/** What has followed each context so far: prediction by partial matching, with any string as a symbol. */
export class Model {
  private readonly tallies = new Map<string, Tally>();

  /** It starts from what `base` has learnt, and leaves that unchanged. */
  constructor(private readonly base?: Model) {}

  /** Tries the contexts in turn. Undefined if none knows the symbol, which must then be spelt out. */
  code(bit: CodeBit, contexts: string[], symbol: string): string | undefined {
    const ruledOut = new Set<string>();
    for (const context of contexts) {
      const tally = this.find(context);
      if (!tally) continue;
      let left = tally.misses;
      for (const [each, count] of tally.counts) if (!ruledOut.has(each)) left += count;
      for (const [each, count] of tally.counts) {
        if (ruledOut.has(each)) continue;
        if (bit(count / left, each === symbol)) return each;
        left -= count;
        ruledOut.add(each);
      }
    }
    return undefined;
  }

  /** Without a symbol it learns only that new ones turn up here. */
  learn(contexts: string[], symbol: string | undefined): void {
    for (const context of contexts) {
      const tally = this.own(context);
      const count = symbol === undefined ? undefined : tally.counts.get(symbol);
      if (count === undefined) tally.misses++;
      if (symbol === undefined) continue;
      if (count !== undefined) return void tally.counts.set(symbol, count + 3);
      if (tally.counts.size < MAX_SYMBOLS) tally.counts.set(symbol, 2);
    }
  }

  private find(context: string): Tally | undefined {
    return this.tallies.get(context) ?? this.base?.find(context);
  }

  private own(context: string): Tally {
    let tally = this.tallies.get(context);
    if (!tally) {
      const inherited = this.base?.find(context);
      tally = { counts: new Map(inherited?.counts), misses: inherited?.misses ?? 0 };
      this.tallies.set(context, tally);
    }
    return tally;
  }
}
