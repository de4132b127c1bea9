import assert from "node:assert";
import { isLive, recipientFor, versionFor } from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";

/** Checks the invariants of one of the sender's streams, and of the message at its floor. */
export function checkOutStream(stream: OutStream, streams: OutStreams, messages: Messages): void {
  const { key, record, ranges, floor } = stream;
  const { station, precedence, parts } = record;
  ranges.check();
  assert(ranges.length > 0 && ranges.lastPlace <= record.last, "an open stream has unsettled places, up to its last");
  for (const seq in parts) assert(ranges.at(Number(seq)) === "due", "only a due body has a next part");
  if (station === undefined) assert(record.topic.kind === "event", "only a listener's stream can lack a station");
  else assert(streams.due.of(station, precedence).has(stream) === stream.isDue, "a stream is queued while it is due");
  // A tombstone can outlast its message. So can a stored place whose message was lost to damage.
  const message = messages.ownerOf(stream, floor);
  if (!message) return assert([...WITHDRAWN, "stored"].includes(ranges.at(floor)!), "a place has its message");
  const recipient = recipientFor(message, station);
  const isListed = recipient.places.some((place) => place.stream === key && place.seq === floor);
  assert(isListed, "a message lists its places");
  assert(message.indexed?.settled === false, "a message with a place is indexed as unsettled");
  if (isLive(recipient)) versionFor(message, recipient);
}
