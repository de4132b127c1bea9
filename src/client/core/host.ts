import { Feed } from "./feed.js";
import type { Arrival } from "./types.js";
import type { Notice } from "./wire.js";

/** A `host`. Each new connection is told again of the listeners that still wait. */
export class Host extends Feed<Arrival, { prefix: string; signal?: AbortSignal }> {
  private unread: Arrival[] = [];

  protected subscribe(): void {
    const callbacks = { resolve: () => this.started(), reject: (error: Error) => this.fail(error) };
    this.channel.request("host", { prefix: this.options.prefix }, callbacks, false);
  }

  protected hear(notice: Notice): void {
    if (notice.method === "arriving") this.unread.push(notice.params);
  }

  protected take(): Arrival | undefined {
    return this.unread.shift();
  }

  protected override connectionLost(): void {
    this.unread = [];
  }
}
