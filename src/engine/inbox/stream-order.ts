import type { InStream } from "./in-stream.js";

export const laneOf = ({ record }: InStream): string => `${record.from} ${record.precedence} ${record.topic.encoded}`;
const heardAtMs = ({ record }: InStream): number => record.heardAtMs ?? 0;

/**
 * Returns the streams that must wait for an earlier stream of the same sender and lane. A sender names the stream that
 * a new one follows, but cannot if it has lost its record of that stream or of its end. Only a stream that can go on is
 * waited for, since its sender may never send what it lacks.
 */
export function behindEarlierStreams(
  streams: ReadonlySet<InStream>,
  canGoOn: (stream: InStream) => boolean,
): Set<InStream> {
  const going = streams.size > 1 ? [...streams].filter((stream) => stream.record.ordered && canGoOn(stream)) : [];
  const earliest = new Map<string, number>();
  for (const stream of going)
    earliest.set(laneOf(stream), Math.min(earliest.get(laneOf(stream)) ?? Infinity, heardAtMs(stream)));
  // The earlier stream may need the verdict on an orphaned message, so that is still handed over again.
  return new Set(
    going.filter((stream) => heardAtMs(stream) > earliest.get(laneOf(stream))! && !stream.ranges.has("orphaned")),
  );
}
