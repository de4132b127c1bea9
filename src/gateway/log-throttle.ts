const WINDOW_MS = 60_000;
const LINES = { alike: 10, inAll: 200 };
const OTHERS = "(of many kinds)";

/** Limits log lines, so that a repeating fault does not wear out the SD card or hide other lines. */
export class LogThrottle {
  private readonly kinds = new Map<string, { text: string; lines: number }>();
  private admitted = 0;
  private others = 0;

  /** `report` is called at the end of each minute, with the number of lines that were left out. */
  constructor(private readonly report: (leftOut: number, like: string) => void) {}

  /** Counts a line, and says whether to write it. Lines that differ only in their numbers count as alike. */
  admits(text: string, about: string): boolean {
    if (this.kinds.size === 0) setTimeout(() => this.endWindow(), WINDOW_MS).unref();
    const key = `${about} ${text.replace(/\d+/g, "")}`;
    const kind = this.kinds.get(key) ?? { text, lines: 0 };
    if (kind.lines < LINES.alike && this.admitted >= LINES.inAll) {
      this.others++;
      return false;
    }
    this.kinds.set(key, kind);
    kind.lines++;
    if (kind.lines > LINES.alike) return false;
    this.admitted++;
    return true;
  }

  private endWindow(): void {
    for (const { text, lines } of this.kinds.values()) if (lines > LINES.alike) this.report(lines - LINES.alike, text);
    if (this.others > 0) this.report(this.others, OTHERS);
    this.kinds.clear();
    this.admitted = this.others = 0;
  }
}
