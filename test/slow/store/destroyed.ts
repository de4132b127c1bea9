import type { KnownId } from "../../../src/engine/inbox/inbox-message.js";
import type { SentMessage } from "../../../src/engine/outbox/message.js";
import { TABLES } from "../../../src/engine/recovery/tables.js";
import { Unbundled } from "../../../src/engine/storage/bundles.js";
import { keyOf, numberOf } from "../../../src/engine/storage/keys.js";
import { codec } from "../../../src/engine/storage/table-spec.js";
import { formatId, ID_SCOPE_LENGTH } from "../../../src/engine/streams/ids.js";
import { placeKey } from "../../../src/engine/streams/stored-form.js";
import type { Entry, Station } from "../../../src/sim/index.js";
import type { Snapshot } from "../../../src/store/memory-store.js";
import { remainsOf } from "../../rigs/sim/remains.js";
import { PREFIXES } from "../../rigs/sim/prefixes.js";

const ID = /\d+-[0-9a-f]{12}-\d+/g;

/** A pass is recorded twice: under the message's id, and at its place in its stream. */
interface Pass {
  box: string;
  id: string;
  stream: string;
  seq: number;
  idLostAtMs?: number;
  placeLostAtMs?: number;
}

/** What damage destroyed, told from the records that were lost and not from recovery's report. Nothing else is excused. */
export class Destroyed {
  /** Messages whose sender lost their record, or a part of a body. */
  readonly sent = new Set<string>();
  private readonly passes: Pass[] = [];

  note(station: Station, contents: Snapshot, lostKeys: ReadonlySet<string>): void {
    const [box, nowMs] = [station.label, station.time.nowMs()];
    const all = new Unbundled(remainsOf(contents), TABLES);
    const lost = new Unbundled(remainsOf(new Map([...contents].filter(([key]) => lostKeys.has(key)))), TABLES);
    for (const [key, record] of all.scan(PREFIXES.messages)) {
      const message = codec.decode(record) as SentMessage;
      if (lost.get(key) || [...lost.scan(PREFIXES.bodies + keyOf(message.number))].length > 0)
        this.sent.add(formatId({ ...message, station: station.fill.station }));
    }
    for (const [key, record] of all.scan(PREFIXES.ids)) {
      const { verdict, stream, seq } = codec.decode(record) as KnownId;
      const [from, run, number] = [key.slice(1, 4), key.slice(4, 1 + ID_SCOPE_LENGTH), key.slice(1 + ID_SCOPE_LENGTH)];
      const id = formatId({ station: numberOf(from), run: numberOf(run), number: numberOf(number) });
      if (verdict === "pass") this.passes.push({ box, id, stream, seq, idLostAtMs: lost.get(key) && nowMs });
    }
    for (const pass of this.passes.filter((each) => each.box === box)) {
      const { stream, seq } = pass;
      const lostRange = [...lost.scan(PREFIXES.inRanges + stream)].some(
        ([key, record]) => numberOf(key.slice(1 + stream.length)) <= seq && seq <= codec.decode(record)[0],
      );
      const lostRest =
        lostKeys.has(PREFIXES.inStreams + stream) || lostKeys.has(PREFIXES.details + placeKey(stream, seq));
      if (lostRange || lostRest) pass.placeLostAtMs ??= nowMs;
    }
  }

  excuses(breach: string, history: Entry[]): boolean {
    const [, box = "", seconds] = /, (\S+) at (\S+)/.exec(breach) ?? [];
    const isPast = (atMs = Infinity) => atMs <= Number(seconds) * 1000 + 1;
    const [id = "", ahead = ""] = breach.match(ID) ?? [];
    const handedOver = (sought: string) =>
      history.flatMap((entry) =>
        entry.box === box &&
        entry.kind === "notification" &&
        entry.notification.method === "message" &&
        entry.notification.params.id === sought
          ? [{ atMs: entry.atMs, ...entry.notification.params }]
          : [],
      );
    // A lost message holds up no other, but may not then turn up behind it.
    if (/ahead of/.test(breach)) return this.sent.has(ahead) && handedOver(ahead).every(({ atMs }) => isPast(atMs));
    if (/cancel that nobody made|with no cause|now unknown|no longer in the outbox|never sent here/.test(breach))
      return this.sent.has(id);
    if (!/again after its pass|below its stream's watermark/.test(breach)) return false;
    // At a new place, only its id could have shown that it passed. The oracle still demands `redelivered`.
    const hasMoved = new Set(handedOver(id).map(({ stream, seq }) => `${stream} ${seq}`)).size > 1;
    return this.passes.some(
      (pass) =>
        pass.box === box && pass.id === id && isPast(pass.idLostAtMs) && (hasMoved || isPast(pass.placeLostAtMs)),
    );
  }
}
