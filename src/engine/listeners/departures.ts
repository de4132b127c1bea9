import { Refusal } from "../../../protocol/api/errors.js";
import type { Caller, Outputs } from "../base/index.js";
import type { Inbox } from "../inbox/index.js";
import type { Directory } from "../membership/index.js";
import type { Residents } from "./residents.js";
import type { Sessions } from "./sessions.js";

/** Ends a listener's stay at this station, and answers the `migrate` calls that wait for that. */
export class Departures {
  private readonly callers = new Map<string, Caller[]>();

  constructor(
    private readonly outputs: Outputs,
    private readonly directory: Directory,
    private readonly inbox: Inbox,
    private readonly residents: Residents,
    private readonly sessions: Sessions,
  ) {}

  addCaller(listener: string, caller: Caller): void {
    this.callers.set(listener, [...(this.callers.get(listener) ?? []), caller]);
  }

  closed(connection: number): void {
    for (const [listener, callers] of this.callers) {
      const others = callers.filter((caller) => caller.connection !== connection);
      if (others.length > 0) this.callers.set(listener, others);
      else this.callers.delete(listener);
    }
  }

  /** Ends a listener that another station has taken over. */
  lose(listener: string, station: number): void {
    this.sessions.supersede(listener, station);
    this.evict(listener, station);
  }

  /** Drops the listener's streams. Their senders send what waited here to wherever the listener now is. */
  evict(listener: string, station: number): void {
    this.inbox.listenerStreams.remove(listener);
    const text = `"${listener}" was taken over by ${this.directory.name(station)}.`;
    this.finish(listener, new Refusal("listener_exists", text));
  }

  finish(listener: string, refusal?: Refusal): void {
    this.residents.set(listener, undefined);
    this.reply(listener, refusal);
  }

  reply(listener: string, refusal?: Refusal): void {
    for (const caller of this.callers.get(listener) ?? []) this.outputs.reply(caller, refusal ?? {});
    this.callers.delete(listener);
  }
}
