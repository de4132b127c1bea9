import type { Tx } from "../../../src/engine/storage/store.js";
import { codec } from "../../../src/engine/storage/table-spec.js";
import { formatId, ID_SCOPE_LENGTH, idInScope } from "../../../src/engine/streams/ids.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import type { Station } from "../../../src/sim/index.js";
import type { Release } from "../oracle/losses.js";
import { PREFIXES } from "../sim/prefixes.js";

/** No application is told when a recipient gives up a memory, so this watches its store for the deletions. */
export function recordReleases(box: Station, releases: Release[]): void {
  const noteDeletion = (key: string, value: Uint8Array | undefined): void => {
    const where = { station: box.name, atMs: box.time.nowMs() };
    const firstId = () => idInScope(key.slice(1, 1 + ID_SCOPE_LENGTH), 0);
    if (key[0] === PREFIXES.pastIds) releases.push({ ...where, idsFrom: formatId(firstId()).slice(0, -1) });
    if (key[0] !== PREFIXES.inStreams || !value) return;
    const { from, topic, precedence } = codec.decode(value) as { from: number; topic: string; precedence: number };
    const sender = box.fill.roster.members.find(({ number }) => number === from)?.name;
    releases.push({ ...where, stream: { sender, topic, precedence: PRECEDENCES[precedence]! } });
  };
  const watched = (tx: Tx): Tx => ({
    ...tx,
    delete: (key) => {
      noteDeletion(key, tx.get(key));
      tx.delete(key);
    },
  });
  const stage = box.store.stage.bind(box.store);
  box.store.stage = (work) => stage((tx) => work(watched(tx)));
}
