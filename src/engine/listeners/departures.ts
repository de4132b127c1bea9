import { Refusal } from "../../../protocol/api/errors.js";
import type { Caller } from "../base/index.js";
import { consumerKey } from "../inbox/index.js";
import type { ListenerParts } from "./parts.js";
import type { Sessions } from "./sessions.js";

/** Ends a listener's stay at this station, and answers the `migrate` calls that wait for that. */
export class Departures {
  private calls: { listener: string; caller: Caller }[] = [];

  constructor(
    private readonly parts: ListenerParts,
    private readonly sessions: Sessions,
  ) {}

  addCaller(listener: string, caller: Caller): void {
    this.calls.push({ listener, caller });
  }

  closed(connection: number): void {
    this.calls = this.calls.filter(({ caller }) => caller.connection !== connection);
  }

  /** Ends a listener that another station has taken over. */
  lose(listener: string, station: number): void {
    this.sessions.supersede(listener, station);
    this.evict(listener, station);
  }

  /** Drops the listener's streams. Their senders send what waited here to wherever the listener now is. */
  evict(listener: string, station: number): void {
    this.parts.inbox.listenerStreams.remove(listener);
    const text = `"${listener}" was taken over by ${this.parts.directory.name(station)}.`;
    this.finish(listener, new Refusal("listener_exists", text));
  }

  /** Ends an instance. What waited for it is left to its senders, which cancel it. */
  dropWaiting(listener: string): void {
    this.parts.inbox.handover.detach(consumerKey("event", listener));
    this.parts.inbox.listenerStreams.dropWaiting(listener);
  }

  finish(listener: string, refusal?: Refusal): void {
    this.parts.residents.set(listener, undefined);
    this.reply(listener, refusal);
  }

  reply(listener: string, refusal?: Refusal): void {
    for (const call of this.calls)
      if (call.listener === listener) this.parts.context.outputs.reply(call.caller, refusal ?? {});
    this.calls = this.calls.filter((call) => call.listener !== listener);
  }
}
