import { Intake } from "../intake.js";
import { toToken, wilcoHeaders } from "./escape.js";
import { isTooLarge, type Site } from "./stream.js";

const BATCH = 64;

export const listenerOf = (prefix: string, station: string): string => `nats-bridge/${prefix}@${station}`;

/** Multicast events are best effort and never stored, so they go out as plain NATS messages. */
export async function publishEvents(site: Site, types: string[]): Promise<void> {
  const { client, nats, log, signal, prefix, station } = site;
  const listener = client.listen(listenerOf(prefix, station), { types, signal });
  for await (const batch of new Intake(listener, BATCH)) {
    for (const event of batch) {
      const tokens = [event.type, event.station, event.source].map(toToken);
      const headers = wilcoHeaders({
        Id: event.id,
        From: event.station,
        Source: event.source,
        Type: event.type,
        Format: event.format,
        Seq: event.seq,
        Dropped: event.dropped,
      });
      try {
        nats.publish([prefix, station, "event", ...tokens].join("."), event.bytes, { headers });
      } catch (error) {
        if (!isTooLarge(error)) throw error;
        log.warn({ id: event.id }, "an event is too large for NATS, and is left out");
      }
    }
    // While NATS is slow or away, events wait in the listener's queue, which is bounded. A flush fails in an outage.
    await nats.flush().catch(() => undefined);
  }
}
