import type { Socket } from "node:net";

const FLUSH_AT_CHARACTERS = 64 * 1024;

/** Gathers the lines of one tick into one write. */
export class LineWriter {
  private text = "";
  private callbacks: (() => void)[] = [];

  constructor(readonly socket: Socket) {}

  /** Calls `taken` once the kernel has this line and all before it. Never calls it if the connection ends first. */
  write(line: string, taken?: () => void): void {
    if (line.length >= FLUSH_AT_CHARACTERS) this.flush();
    if (this.text === "" && this.callbacks.length === 0) process.nextTick(() => this.flush());
    this.text += line;
    if (taken) this.callbacks.push(taken);
    if (this.text.length >= FLUSH_AT_CHARACTERS) this.flush();
  }

  flush(): void {
    const { text, callbacks } = this;
    this.text = "";
    this.callbacks = [];
    if (!this.socket.writable || (text === "" && callbacks.length === 0)) return;
    this.socket.write(text, (error) => {
      if (!error) for (const taken of callbacks) taken();
    });
  }
}
