import type { Incoming, Query } from "./database.js";
import { singly, withRows } from "./rows.js";

/**
 * How much is remembered of the records applied here. The latest keep their digests. An older one is a bit in a block
 * of consecutive ids. Of older blocks there is only a floor for each series, under which nothing is applied.
 */
export const MEMORY = { digests: 4096, blocks: 65_536, floors: 65_536 };

/** The digest, or what is still known without one. */
export type Applied = { digest: string } | "applied" | "forgotten";

const BLOCK_IDS = 1024;
const FOLDED_AT_ONCE = 4096;

interface Block {
  series: string;
  block: number;
  /** In hexadecimal. */
  bits: string;
}

/** An id ends in a count, and what is in front of that is the same throughout one run of its sender's gateway. */
function placeOf(id: string): { series: string; block: number; bit: bigint } {
  const start = id.lastIndexOf("-") + 1;
  const count = Number(id.slice(start));
  return { series: id.slice(0, start), block: Math.floor(count / BLOCK_IDS), bit: 1n << BigInt(count % BLOCK_IDS) };
}

const keyOf = ({ series, block }: Omit<Block, "bits">): string => series + block;

async function readBlocks(query: Query, ids: string[]): Promise<Map<string, bigint>> {
  const blocks = new Map<string, bigint>();
  for (const [key, { series, block }] of new Map(ids.map(placeOf).map((place) => [keyOf(place), place]))) {
    const [row] = await query<Block>("SELECT bits FROM wilco_blocks WHERE series = $1 AND block = $2", [series, block]);
    blocks.set(key, BigInt(`0x${row?.bits ?? 0}`));
  }
  return blocks;
}

/** An id that is left out has not been applied. */
export async function recall(query: Query, ids: string[]): Promise<Map<string, Applied>> {
  const latest = await withRows<{ message_id: string; digest: string }>(
    query,
    singly(ids),
    (list) => `SELECT message_id, digest FROM wilco_applied WHERE message_id IN (${list})`,
  );
  const known = new Map<string, Applied>(latest.map(({ message_id, digest }) => [message_id, { digest }]));
  const others = ids.filter((id) => !known.has(id));
  const blocks = await readBlocks(query, others);
  const floors = await withRows<Omit<Block, "bits">>(
    query,
    singly([...new Set(others.map((id) => placeOf(id).series))]),
    (list) => `SELECT series, block FROM wilco_floors WHERE series IN (${list})`,
  );
  for (const id of others) {
    const place = placeOf(id);
    if (blocks.get(keyOf(place))! & place.bit) known.set(id, "applied");
    else if (floors.some(({ series, block }) => series === place.series && place.block <= block))
      known.set(id, "forgotten");
  }
  return known;
}

/** Call it in the records' own transaction. */
export async function remember(query: Query, records: Incoming[], memory = MEMORY): Promise<void> {
  if (records.length === 0) return;
  const [{ oldest, newest }] = (await query(
    `SELECT coalesce((SELECT min(turn) FROM wilco_applied), 0) AS oldest,
      coalesce((SELECT max(turn) FROM wilco_applied), 0) AS newest`,
  )) as [{ oldest: number; newest: number }];
  await withRows(
    query,
    records.map(({ id, digest }, index) => [id, digest, newest + 1 + index]),
    (list) => `INSERT INTO wilco_applied (message_id, digest, turn) VALUES ${list}`,
  );
  const turn = newest + records.length;
  if (turn - oldest < 2 * memory.digests) return;
  await foldIntoBlocks(query, turn - memory.digests, turn);
  await foldIntoFloors(query, memory, turn);
}

async function foldIntoBlocks(query: Query, upToTurn: number, turn: number): Promise<void> {
  const folded = await query<{ message_id: string }>(
    `DELETE FROM wilco_applied WHERE message_id IN
      (SELECT message_id FROM wilco_applied WHERE turn <= $1 ORDER BY turn LIMIT ${FOLDED_AT_ONCE}) RETURNING message_id`,
    [upToTurn],
  );
  const ids = folded.map(({ message_id }) => message_id);
  const blocks = await readBlocks(query, ids);
  const places = ids.map(placeOf);
  for (const place of places) blocks.set(keyOf(place), blocks.get(keyOf(place))! | place.bit);
  const changed = [...new Map(places.map((place) => [keyOf(place), place]))];
  await withRows(
    query,
    changed.map(([key, { series, block }]) => [series, block, blocks.get(key)!.toString(16), turn]),
    (list) => `INSERT INTO wilco_blocks (series, block, bits, turn) VALUES ${list}
      ON CONFLICT (series, block) DO UPDATE SET bits = excluded.bits, turn = excluded.turn`,
  );
}

async function foldIntoFloors(query: Query, { blocks, floors }: typeof MEMORY, turn: number): Promise<void> {
  const allBut = (table: string, kept: number): string =>
    `DELETE FROM ${table} WHERE turn < (SELECT turn FROM ${table} ORDER BY turn DESC LIMIT 1 OFFSET ${kept - 1})`;
  for (const { series, block } of await query<Block>(`${allBut("wilco_blocks", blocks)} RETURNING series, block`)) {
    await query(
      `INSERT INTO wilco_floors AS f (series, block, turn) VALUES ($1, $2, $3)
        ON CONFLICT (series) DO UPDATE SET block = excluded.block, turn = excluded.turn WHERE f.block < excluded.block`,
      [series, block, turn],
    );
  }
  await query(allBut("wilco_floors", floors));
}
