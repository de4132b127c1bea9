import { eventTopic, type EventTopic } from "../../../protocol/topic.js";
import { ensureIn } from "../base/index.js";
import type { OutStream } from "./out-stream.js";

/** A stream of unicast events. */
export type EventStream = OutStream & { record: { topic: EventTopic } };

export const isEventStream = (stream: OutStream): stream is EventStream => stream.record.topic.kind === "event";

type Index = Map<string, Set<EventStream>>;

/** Finds the open streams of events without going through the others, of which one application can open thousands. */
export class EventStreams {
  private readonly byListener: Index = new Map();
  private readonly byTopic: Index = new Map();

  add(stream: EventStream): void {
    for (const [index, key] of this.keysOf(stream)) ensureIn(index, key, () => new Set()).add(stream);
  }

  delete(stream: EventStream): void {
    for (const [index, key] of this.keysOf(stream)) {
      const streams = index.get(key);
      if (streams?.delete(stream) && streams.size === 0) index.delete(key);
    }
  }

  /** Yields those to a listener that have unsettled places, from one source or from all. */
  *to(listener: string, source?: string): Generator<EventStream> {
    const streams =
      source === undefined ? this.byListener.get(listener) : this.byTopic.get(eventTopic(listener, source).encoded);
    for (const stream of streams ?? []) if (stream.ranges.length > 0) yield stream;
  }

  private keysOf({ record: { topic } }: EventStream): [Index, string][] {
    return [
      [this.byListener, topic.listener],
      [this.byTopic, topic.encoded],
    ];
  }
}
