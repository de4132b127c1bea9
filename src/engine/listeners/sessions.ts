import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Connections } from "../base/index.js";
import { consumerKey, type Handover } from "../inbox/index.js";
import type { Directory } from "../membership/index.js";
import type { Subscriptions } from "../multicast/index.js";
import type { Residents } from "./residents.js";

/** Ties each listener to the connection of the program that listens. None of this is stored. */
export class Sessions {
  constructor(
    private readonly directory: Directory,
    private readonly connections: Connections,
    private readonly handover: Handover,
    private readonly residents: Residents,
    private readonly subscriptions: Subscriptions,
  ) {}

  /** Throws the refusal for a `listen` that `open` could not carry out. */
  check(connection: number, { listener, takeover }: Params["listen"]): void {
    const { byName } = this.subscriptions;
    const holder = byName.get(listener)?.connection;
    if (holder !== undefined && holder !== connection && !takeover) {
      throw new Refusal(
        "listener_exists",
        `"${listener}" is listening here on another connection. Use takeover to replace it.`,
      );
    }
    if (holder === undefined && byName.size >= LIMITS.listeners)
      throw new Refusal("busy", `A station can have ${LIMITS.listeners} listeners.`);
  }

  open(connection: number, { listener, types, sources, unicastFrom, window }: Params["listen"]): void {
    if (this.subscriptions.byName.get(listener)?.connection !== connection)
      this.supersede(listener, this.directory.self);
    else if (!unicastFrom) this.disconnect(listener);
    this.subscriptions.add(listener, connection, types, sources);
    if (!unicastFrom) return;
    const isClosing = this.residents.get(listener)?.stage === "leaving";
    this.handover.attach(consumerKey("event", listener), { connection, window, sources: unicastFrom, isClosing });
  }

  supersede(listener: string, station: number): void {
    const connection = this.subscriptions.byName.get(listener)?.connection;
    const params = { listener, station: this.directory.name(station) };
    if (connection !== undefined) this.connections.notify(connection, { method: "superseded", params });
    this.disconnect(listener);
  }

  disconnect(listener: string): void {
    this.subscriptions.remove(listener);
    this.handover.detach(consumerKey("event", listener));
  }
}
