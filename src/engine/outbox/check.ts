import assert from "node:assert";
import { isLive, recipientFor, versionFor } from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";

/** The invariants of one of the sender's streams, and of the message at its first place. */
export function checkOutStream(stream: OutStream, streams: OutStreams, messages: Messages): void {
  const { key, record, ranges, floor } = stream;
  const { station, precedence, parts } = record;
  ranges.check();
  assert(ranges.length > 0 && ranges.lastPlace <= record.last, "an open stream has unsettled places, up to its last");
  assert(
    Object.keys(parts).every((seq) => ranges.at(Number(seq)) === "due"),
    "only a due body has a next part",
  );
  if (station === undefined) assert(record.topic.kind === "event", "only a listener's stream can lack a station");
  else assert(streams.due.of(station, precedence).has(stream) === stream.isDue, "a stream is queued while it is due");
  // A tombstone goes on without its message. So does a stored place whose message was lost to damage.
  const number = streams.ownerOf(stream, floor);
  if (number === undefined)
    return assert([...WITHDRAWN, "stored"].includes(ranges.at(floor)!), "a place has its message");
  const message = messages.numbered(number);
  const recipient = recipientFor(message, station);
  assert(
    recipient.places.some((place) => place.stream === key && place.seq === floor),
    "a message lists its places",
  );
  assert(message.indexed?.settled === false, "a message with a place is indexed as unsettled");
  if (isLive(recipient)) versionFor(message, recipient);
}
