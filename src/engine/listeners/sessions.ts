import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { eventTopic } from "../../../protocol/event-records.js";
import type { Offered } from "../inbox/index.js";
import type { Directory } from "../membership/index.js";
import type { Subscriptions } from "../multicast/index.js";
import type { Delivery } from "../outbox/index.js";
import type { Residents } from "./residents.js";

const MAX_LISTENERS = 4096;

/** Ties each listener to the connection of the program that listens. None of this is stored. */
export class Sessions {
  constructor(
    private readonly directory: Directory,
    private readonly delivery: Delivery,
    private readonly residents: Residents,
    private readonly subscriptions: Subscriptions,
  ) {}

  /** Refuses what `open` could not do. */
  check(connection: number, { listener, takeover }: Params["listen"]): void {
    const { byName } = this.subscriptions;
    const holder = byName.get(listener)?.connection;
    if (holder !== undefined && holder !== connection && !takeover) {
      throw new Refusal(
        "listener_exists",
        `"${listener}" is listening here on another connection. Use takeover to replace it.`,
      );
    }
    if (holder === undefined && byName.size >= MAX_LISTENERS)
      throw new Refusal("busy", `A station can have ${MAX_LISTENERS} listeners.`);
  }

  open(connection: number, { listener, types, sources, unicastFrom, window }: Params["listen"]): void {
    if (this.subscriptions.byName.get(listener)?.connection !== connection)
      this.supersede(listener, this.directory.self);
    else if (!unicastFrom) this.disconnect(listener);
    this.subscriptions.add(listener, connection, types, sources);
    if (!unicastFrom) return;
    this.delivery.handover.attach(eventTopic(listener, ""), {
      connection,
      window,
      closing: () => this.residents.get(listener)?.stage === "leaving",
      take: (offered) => this.handOver(listener, connection, offered),
    });
  }

  supersede(listener: string, station: number): void {
    const connection = this.subscriptions.byName.get(listener)?.connection;
    if (connection !== undefined)
      this.delivery.connections.notify(connection, {
        method: "superseded",
        params: { listener, station: this.directory.name(station) },
      });
    this.disconnect(listener);
  }

  disconnect(listener: string): void {
    this.subscriptions.remove(listener);
    this.delivery.handover.detach(eventTopic(listener, ""));
  }

  /** Returns a reason if the listener does not take it. */
  private handOver(listener: string, connection: number, { head, body, source, mark }: Offered): string | undefined {
    const { unicastFrom } = this.residents.get(listener)!;
    if (!unicastFrom.includes("*") && !unicastFrom.includes(source))
      return "the listener takes no unicast events from this source";
    const { id, from: station, subject: type = "", redelivered, stream, withdrawn } = head;
    const params = {
      id,
      listener,
      source,
      station,
      type,
      seq: mark,
      unicast: true,
      redelivered,
      stream,
      withdrawn,
      body,
    };
    this.delivery.connections.notify(connection, { method: "event", params }, body.bytes.length);
    return undefined;
  }
}
