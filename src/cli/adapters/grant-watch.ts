import { applicationAt, isUnknownApplication } from "../../client/core/socket.js";
import { connect } from "../../client/index.js";
import { pause } from "../../common/retry.js";
import { checkGrant, grantError, type Needs } from "./needs.js";

const LOOK_MS = 2000;

/** Finds out whether an adapter's application has what it needs. On wilco.sock there is nothing to find. */
export class GrantWatch {
  private application: string | undefined;

  constructor(
    private readonly socket: string,
    private readonly needs: Needs,
  ) {
    this.application = applicationAt(socket);
  }

  /** Throws if a grant is lacking. It has its own connection, so that it never waits for a gateway that has gone. */
  async check(signal: AbortSignal): Promise<void> {
    const client = await connect({ socket: this.socket, reconnectForMs: 0 }).catch(() => undefined);
    if (!client) return;
    const close = (): void => void client.close();
    signal.addEventListener("abort", close);
    const granted = (await client.info().catch(() => undefined))?.application;
    signal.removeEventListener("abort", close);
    close();
    if (!granted) return;
    this.application = granted.name;
    checkGrant(this.needs, granted);
  }

  /** Rejects once a reload has taken away a grant, or if the station has no such application. */
  async follow(signal: AbortSignal): Promise<void> {
    for (let wasUnknown = false; !signal.aborted; await pause(LOOK_MS, signal)) {
      const { application } = this;
      if (application === undefined) continue;
      // A gateway that is starting or stopping has only some of its sockets for a moment, so one look proves nothing.
      const isUnknown = isUnknownApplication(this.socket);
      if (isUnknown && wasUnknown)
        throw grantError(
          `This station has no application "${application}", or "wilco info" says why it has no socket.`,
          application,
          this.needs,
        );
      wasUnknown = isUnknown;
      await this.check(signal);
    }
  }
}
