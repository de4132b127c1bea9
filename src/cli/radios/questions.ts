import { createInterface, type Interface } from "node:readline";
import { warn } from "../../terminal/terminal.js";

/** Questions on a terminal. They go to standard error, which leaves standard output to the result. */
export class Questions {
  private terminal?: { reader: Interface; lines: AsyncIterator<string> };

  static get possible(): boolean {
    return Boolean(process.stdin.isTTY && process.stderr.isTTY);
  }

  get asked(): boolean {
    return this.terminal !== undefined;
  }

  /** Asks until `take` accepts the answer. Throws at Ctrl-C or the end of input. */
  async ask<T>(question: string, take: (answer: string) => T, usual?: string): Promise<T> {
    const { reader, lines } = (this.terminal ??= open());
    for (;;) {
      reader.setPrompt(`${question}${usual === undefined ? "" : ` [${usual}]`}: `);
      reader.prompt();
      const line = await lines.next();
      if (line.done) {
        warn("");
        throw new Error("Stopped. Nothing was changed.");
      }
      try {
        return take(line.value.trim() || (usual ?? ""));
      } catch (error) {
        warn((error as Error).message);
      }
    }
  }

  close(): void {
    this.terminal?.reader.close();
  }
}

function open(): { reader: Interface; lines: AsyncIterator<string> } {
  const reader = createInterface({ input: process.stdin, output: process.stderr });
  // Input can end between two questions, and a closed reader refuses to prompt.
  reader.on("close", () => (reader.prompt = () => undefined));
  // The iterator keeps lines that were typed or pasted ahead of their question.
  return { reader, lines: reader[Symbol.asyncIterator]() };
}
