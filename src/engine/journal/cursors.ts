import { Refusal } from "../../../protocol/api/errors.js";
import { keyOf, numberOf, type Table } from "../storage/index.js";

const MAX_RUNS = 256;

type Run = [run: number, first: number];

/** A reader's place in the journal. */
export interface Position {
  /** The last entry that it has read or skipped. */
  number: number;
  /** It need not be told of this many evictions, which came before it began or were told already. */
  evictions: number;
  /** It has yet to be told that it missed entries. */
  hasMissed: boolean;
}

/** A cursor names the run that wrote its entry, because a wiped or restored store gives out the same numbers again. */
export class Cursors {
  private runs: Run[];

  constructor(
    private readonly run: number,
    private readonly table: Table<Run[]>,
  ) {
    this.runs = table.get("") ?? [];
  }

  /** The first entry of the latest run that wrote any. */
  get latestStart(): number {
    return this.runs.at(-1)?.[1] ?? 0;
  }

  noteEntry(number: number): void {
    if (this.runs.at(-1)?.[0] === this.run) return;
    this.runs = [...this.runs.slice(1 - MAX_RUNS), [this.run, number]];
    this.table.put("", this.runs);
  }

  /** Run 0 stands for all that came before the runs that are remembered. */
  format(number: number, evictions = 0): string {
    const run = this.runs.findLast(([, first]) => first <= number)?.[0] ?? 0;
    return `${keyOf(run)}.${number}${evictions > 0 ? `.${evictions}` : ""}`;
  }

  /** A cursor counts only as far as this store followed its run. `last` is the journal's last entry. */
  read(cursor: string, last: number): Position {
    const parts = /^([0-9a-f]{12})\.(\d{1,14})(?:\.(\d{1,14}))?$/.exec(cursor);
    if (!parts)
      throw new Refusal("invalid_params", '`after` must be a `cursor` or `next` from the journal, "0" or "now".');
    const [run, number, evictions] = [numberOf(parts[1]!), Number(parts[2]), Number(parts[3] ?? 0)];
    const at = this.runs.findIndex(([each]) => each === run);
    if (at < 0 && run !== 0) return { number: 0, evictions: 0, hasMissed: true };
    const end = (this.runs[at + 1]?.[1] ?? last + 1) - 1;
    return { number: Math.min(number, end), evictions, hasMissed: number > end };
  }
}
