import { FRESH, type Counters } from "../base/index.js";
import type { InboxMessage, KnownId } from "../inbox/index.js";
import { Bundler, codec, PREFIXES, Unbundled } from "../storage/index.js";

/** An earlier box's keys, and what was sealed by it, for it or in its care. Senders ask after that, and seal it again. */
const LEFT_BEHIND: string[] = [PREFIXES.fill, PREFIXES.parcels, PREFIXES.parcelBytes, PREFIXES.slices];
const MARKED: string[] = [PREFIXES.arrivals, PREFIXES.ids];

/**
 * Takes a backup's records into a new store. Applications may have seen any message since the backup was made, so
 * whatever is handed over from it, or comes again from before the restore, says `redelivered`.
 */
export class Restored {
  private readonly bundler: Bundler;

  constructor(
    private readonly store: ConstructorParameters<typeof Bundler>[0],
    private readonly isFromEarlierBox: boolean,
  ) {
    this.bundler = new Bundler(store);
  }

  put(key: string, bytes: Uint8Array): void {
    const prefix = key[0]!;
    if (this.isFromEarlierBox && LEFT_BEHIND.includes(prefix)) return;
    if (!MARKED.includes(prefix)) return this.store.put(key, bytes);
    const record = new Unbundled({ gaps: [], get: () => undefined, scan: () => [[key, bytes]] });
    for (const [member, value] of record.scan(prefix))
      this.bundler.put(member, codec.encode({ ...(codec.decode(value) as InboxMessage | KnownId), seen: true }));
  }

  finish(): void {
    this.bundler.finish();
    const bytes = this.store.get(PREFIXES.counters);
    const counters = { ...FRESH, ...(bytes && (codec.decode(bytes) as Counters)) };
    this.store.put(PREFIXES.counters, codec.encode({ ...counters, idsLostAtMs: counters.poweredMs }));
  }
}
