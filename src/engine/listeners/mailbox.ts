import { RESERVED } from "../../../protocol/event-records.js";
import { readGatewayMessage, type GatewayMessage } from "../../../protocol/hand-off.js";
import type { EVERYONE } from "../../../protocol/roster.js";
import type { Context } from "../base/index.js";
import type { Offered } from "../inbox/index.js";
import type { Delivery } from "../outbox/index.js";

/** The gateway consumes its own topic on a connection that no application has. */
const OWN_CONNECTION = -1;

/** The certified messages that gateways send each other about listeners. */
export class Mailbox {
  private readonly arrived: Offered[] = [];

  constructor(
    private readonly context: Context,
    private readonly delivery: Delivery,
  ) {
    delivery.handover.attach(RESERVED, {
      connection: OWN_CONNECTION,
      window: 1,
      take: (offered) => void this.arrived.push(offered),
    });
  }

  /** Gives its id, or undefined if the store has no room for it. */
  send(message: GatewayMessage, to: number | typeof EVERYONE): string | undefined {
    const body = { format: "json", bytes: Buffer.from(JSON.stringify(message)) } as const;
    return this.delivery.post.tryOwn(() => this.delivery.post.sendOwn(RESERVED, to, body));
  }

  /** Each is passed in the transaction that acts on it. */
  read(act: (message: GatewayMessage, from: number) => void): void {
    for (const { head, body, from } of this.arrived.splice(0)) {
      const message = body.format === "json" ? readGatewayMessage(Buffer.from(body.bytes).toString()) : undefined;
      if (message) act(message, from);
      this.delivery.call({ connection: OWN_CONNECTION, ticket: 0 }, { method: "pass", params: { id: head.id } });
      this.context.wake(this.context.nowMs);
    }
  }
}
