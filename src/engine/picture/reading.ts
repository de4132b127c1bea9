import { LIMITS } from "../../../protocol/api/limits.js";
import type { Refresh } from "../../../protocol/broadcast-items.js";
import type { Bulletin, SignedValue } from "../../../protocol/bulletin.js";
import { decompress } from "../../../protocol/compression.js";
import type { CastEvent } from "../../../protocol/event-records.js";
import { readParcelHeader } from "../../../protocol/parcel.js";
import { wellFormed } from "../base/index.js";
import type { Sealer } from "../membership/index.js";
import { isValidBody } from "../streams/index.js";

/** The event in a version of a value. Undefined if it is retracted, is not for this station, or is not valid. */
export function readEvent(
  sealer: Sealer,
  { station, runTag }: Pick<Bulletin, "station" | "runTag">,
  { content, seq: signedSeq }: SignedValue,
  refresh?: Pick<Refresh, "step" | "codec" | "bytes">,
): CastEvent | undefined {
  const seq = signedSeq + (refresh?.step ?? 0);
  const event = wellFormed((): CastEvent | undefined => {
    if (content.kind === "retracted") return undefined;
    if (content.kind === "open") {
      const body = refresh ? { format: content.body.format, bytes: decompress(refresh) } : content.body;
      return { ...content, kind: "event", seq, body };
    }
    const parcel = refresh?.bytes ?? content.parcel;
    const header = readParcelHeader(parcel);
    const opened = header.from === station ? sealer.open(parcel, header) : undefined;
    const [record] = opened?.runTag === runTag ? opened.records : [];
    return record?.kind === "event" && record.seq === seq && record.replaces !== undefined ? record : undefined;
  });
  return event && event.body.bytes.length <= LIMITS.eventBytes && isValidBody(event.body) ? event : undefined;
}
