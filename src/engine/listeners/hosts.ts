import { Refusal } from "../../../protocol/api/errors.js";
import type { Caller, Connections, Outputs } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Residents } from "./residents.js";

const MAX_PREFIXES = 256;

const covers = (prefixes: Iterable<string>, listener: string): boolean =>
  [...prefixes].some((prefix) => listener.startsWith(prefix));

/** Tells each program that hosts a prefix when a listener with that prefix has arrived. */
export class Hosts {
  private readonly prefixes = new Map<number, Set<string>>();

  constructor(
    private readonly outputs: Outputs,
    private readonly directory: Directory,
    private readonly connections: Connections,
    private readonly residents: Residents,
  ) {}

  add(caller: Caller, prefix: string): void {
    const { connection } = caller;
    const known = this.prefixes.get(connection) ?? new Set<string>();
    if (known.size >= MAX_PREFIXES && !known.has(prefix))
      throw new Refusal("busy", `A connection can host ${MAX_PREFIXES} prefixes. Use shorter ones.`);
    // The reply comes first, as with any subscription.
    this.outputs.reply(caller, {});
    for (const listener of this.residents.moving)
      if (listener.startsWith(prefix) && !covers(known, listener)) this.announce(connection, listener);
    this.prefixes.set(connection, known.add(prefix));
  }

  closed(connection: number): void {
    this.prefixes.delete(connection);
  }

  arrived(listener: string): void {
    for (const [connection, prefixes] of this.prefixes)
      if (covers(prefixes, listener)) this.announce(connection, listener);
  }

  private announce(connection: number, listener: string): void {
    const { stage, other } = this.residents.get(listener)!;
    if (stage !== "arrived") return;
    this.connections.notify(connection, {
      method: "arriving",
      params: { listener, from: this.directory.name(other!) },
    });
  }
}
