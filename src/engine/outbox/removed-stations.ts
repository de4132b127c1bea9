import { JOB_CHUNK, type Work } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { recipientFor } from "./message.js";
import type { Messages } from "./messages.js";
import type { OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";

/** Fails what waits for stations that have left the roster. Events go on waiting, since their listener can move. */
export function* failRemoved(directory: Directory, streams: OutStreams, messages: Messages): Work {
  const isForRemoved = ({ record: { topic, station } }: OutStream): boolean =>
    topic.kind !== "event" && !directory.has(station!);
  let done = 0;
  for (const stream of [...streams.open.values()].filter(isForRemoved)) {
    while (stream.ranges.length > 0) {
      const seq = stream.floor;
      const message = messages.ownerOf(stream, seq);
      const recipient = message && recipientFor(message, stream.record.station);
      streams.settle(stream, seq, recipient);
      const fails =
        recipient && (recipient.status === "pending" || ["rejected", "expired"].includes(recipient.cause ?? ""));
      if (fails) messages.fail(message, recipient, "removed");
      if (message) messages.save(message, fails === true);
      done++;
      if (done % JOB_CHUNK === 0) yield;
    }
  }
}
