import type { FrameReport, FrameVerdict } from "../../../protocol/api/link-types.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import { decodeFrame } from "../../../protocol/frame.js";
import { OLD_WIRE_VERSION, readHopHeader, WIRE_VERSION } from "../../../protocol/hop-seal.js";
import type { Roster } from "../../../protocol/roster.js";
import { wellFormed } from "../base/index.js";
import type { Keyring } from "../membership/index.js";

/** Describes a sealed frame by its header and the kinds of its items. */
export function reportFrame(sealed: Uint8Array, keyring: Keyring, { members }: Roster): FrameReport {
  const bytes = sealed.length;
  const nameOf = (station: number): string | undefined => members.find(({ number }) => number === station)?.name;
  const unsealed = keyring.openHop(sealed);
  if (typeof unsealed === "string") {
    const header = readHopHeader(sealed);
    const named = header && nameOf(header.station);
    if (header?.version === OLD_WIRE_VERSION && named !== undefined && header.station !== keyring.self)
      return { bytes, verdict: "old_wire", from: named };
    const isMember = header?.version === WIRE_VERSION && named !== undefined;
    return { bytes, verdict: !isMember ? "stranger" : unsealed === "damaged" ? "bad_seal" : "unknown_key" };
  }
  const from = nameOf(unsealed.header.station);
  const frame = wellFormed(() => decodeFrame(unsealed.plain));
  if (!frame) return { bytes, verdict: "malformed", from };
  const { generation } = unsealed;
  const verdict: FrameVerdict = generation === keyring.generation ? "ok" : generation === "hail" ? "hail" : "old_key";
  const names = (stations: number[]): string[] => stations.map((station) => nameOf(station) ?? `#${station}`);
  return {
    bytes,
    verdict,
    from,
    precedence: PRECEDENCES[frame.precedence],
    asked: names(frame.asked),
    told: names(frame.told),
    items: frame.items.map(({ kind }) => kind),
  };
}
