import { itemBytes, type Item } from "../../../protocol/frame.js";
import type { Reassembler } from "./reassembler.js";
import { Tally } from "./tally.js";

const MAX_NEWS = 1024;

interface Owed {
  /** The low 16 bits of the latest frame counter that asked us. */
  echo: number;
  /** Parcels heard of since the last answer. `echoed`: it came whole in the frame that the echo names. */
  news: Map<number, { size: number; sliceBytes: number; echoed: boolean }>;
  refused: Set<number>;
  tally?: Tally;
}

/** What one link has to tell each neighbour about its parcels. */
export class Answers {
  private readonly owed = new Map<number, Owed>();
  private readonly tallies = new Map<number, Tally>();

  constructor(private readonly reassembler: Reassembler) {}

  asked(station: number, counter: bigint, late: boolean): void {
    const owed = this.owed.get(station);
    const echo = Number(counter & 0xffffn);
    if (!owed) this.owed.set(station, { echo, news: new Map(), refused: new Set() });
    else if (!late) {
      owed.echo = echo;
      for (const parcel of owed.news.values()) parcel.echoed = false;
    }
  }

  mention(station: number, id: number, size: number, sliceBytes: number, echoed: boolean): void {
    const news = this.owed.get(station)?.news;
    if (news && news.size < MAX_NEWS) news.set(id, { size, sliceBytes, echoed });
  }

  probed(station: number, probe: Item & { kind: "probe" }, atMs: number): void {
    let tally = this.tallies.get(station);
    if (tally?.test !== probe.test) this.tallies.set(station, (tally = new Tally(probe.test)));
    tally.add(probe, atMs);
    const owed = this.owed.get(station);
    if (owed) owed.tally = tally;
  }

  refuse(station: number, id: number): void {
    const owed = this.owed.get(station);
    if (owed?.news.has(id)) owed.refused.add(id);
  }

  /** The answer's items, as frames with `roomBytes` for them. Each frame stands alone, so each has the echo, unless a rider fills it. */
  take(station: number, roomBytes: number, extras: (usedBytes: number, eachBytes: number) => Item[]): Item[][] {
    const owed = this.owed.get(station);
    if (!owed) return [];
    this.owed.delete(station);
    const echo: Item = { kind: "echo", counter: owed.echo };
    const eachBytes = roomBytes - itemBytes(echo);
    // Refusals come first, since the echo alone would say that a whole parcel was taken.
    const items = [...owed.refused].map((id): Item => ({ kind: "refused", id }));
    for (const [id, { size, sliceBytes, echoed }] of owed.news) {
      if (owed.refused.has(id)) continue;
      if (!echoed) this.reassembler.repair(station, id, size);
      const counts = echoed ? undefined : this.reassembler.need(station, id, size, sliceBytes);
      if (!echoed) items.push(counts ? needItem(id, counts, eachBytes) : { kind: "taken", id });
    }
    if (owed.tally) items.push(owed.tally.item);
    items.push(
      ...extras(
        items.reduce((bytes, item) => bytes + itemBytes(item), itemBytes(echo)),
        roomBytes,
      ),
    );
    const frames: Item[][] = [[echo]];
    let leftBytes = eachBytes;
    for (const item of items) {
      if (itemBytes(item) > leftBytes) {
        const alone = itemBytes(item) > eachBytes;
        frames.push(alone ? [] : [echo]);
        leftBytes = alone ? roomBytes : eachBytes;
      }
      frames.at(-1)!.push(item);
      leftBytes -= itemBytes(item);
    }
    return frames;
  }
}

/** The last figure stands for all further blocks, so a list that is too long ends with the largest of the rest. */
function needItem(id: number, counts: number[], roomBytes: number): Item {
  const fits = Math.floor((roomBytes - 8) / 2);
  if (counts.length <= fits) return { kind: "need", id, counts };
  return { kind: "need", id, counts: [...counts.slice(0, fits - 1), Math.max(...counts.slice(fits - 1))] };
}
