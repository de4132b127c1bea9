// wire.md, "Batches": what an entry says of its message besides the body.
import { headersFault } from "./api/headers.js";
import { LIMITS } from "./api/limits.js";
import { asStation } from "./audience.js";
import { asArray, asText, asUint, Malformed, wide } from "./cbor.js";
import type { Entry } from "./records.js";
import { packRun, unpackRun } from "./stream-fields.js";

type Heading = Pick<Entry, "subject" | "headers" | "replyTo">;

export function packHeading({ subject, headers, replyTo }: Heading): unknown {
  if (!headers && !replyTo) return subject ?? 0;
  const replied = replyTo ? [replyTo.station, packRun(replyTo.run), wide(replyTo.number)] : [0];
  return [subject ?? 0, ...replied, ...Object.entries(headers ?? {}).flat()];
}

export function unpackHeading(value: unknown): Heading {
  if (!Array.isArray(value)) return { subject: unpackSubject(value) };
  const [subject, station, ...rest] = asArray(value);
  const heading: Heading = { subject: unpackSubject(subject) };
  if (station !== 0)
    heading.replyTo = { station: asStation(station), run: unpackRun(rest.shift()), number: asUint(rest.shift()) };
  const pairs = Array.from(
    { length: Math.ceil(rest.length / 2) },
    (_, at) => [rest[2 * at], rest[2 * at + 1]] as const,
  );
  if (headersFault(pairs)) throw new Malformed("expected headers within their limits");
  if (pairs.length > 0) heading.headers = Object.fromEntries(pairs as [string, string][]);
  return heading;
}

const unpackSubject = (value: unknown): string | undefined =>
  value === 0 ? undefined : asText(value, LIMITS.textBytes);
