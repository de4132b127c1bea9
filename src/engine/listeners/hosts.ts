import { Refusal } from "../../../protocol/api/errors.js";
import type { Caller } from "../base/index.js";
import type { ListenerParts } from "./parts.js";

const MAX_PREFIXES = 256;

const covers = (prefixes: Iterable<string>, listener: string): boolean =>
  [...prefixes].some((prefix) => listener.startsWith(prefix));

/** Tells each program that hosts a prefix when a listener with that prefix has arrived. */
export class Hosts {
  private readonly prefixes = new Map<number, Set<string>>();

  constructor(private readonly parts: ListenerParts) {}

  add(caller: Caller, prefix: string): void {
    const { connection } = caller;
    const known = this.prefixes.get(connection) ?? new Set<string>();
    if (known.size >= MAX_PREFIXES && !known.has(prefix))
      throw new Refusal("busy", `A connection can host ${MAX_PREFIXES} prefixes. Use shorter ones.`);
    // The reply comes first, as with any subscription.
    this.parts.context.outputs.reply(caller, {});
    for (const listener of this.parts.residents.moving)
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
    const { context, connections, directory, residents } = this.parts;
    const { stage, other } = residents.get(listener)!;
    if (stage !== "arrived" || !context.grants.mayBe(connections.applicationOf(connection), listener)) return;
    connections.notify(connection, { method: "arriving", params: { listener, from: directory.name(other!) } });
  }
}
