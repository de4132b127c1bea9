import type { Database, Query } from "../database.js";
import { fromOutbox, inState, noteRowTables, RECIPIENT } from "../records.js";
import { withRows } from "../rows.js";
import { nextCut } from "../questions.js";
import { deleteCapture, parentsFirst, saveCapture, selectCaptures, sharedTables, type Capture } from "./captures.js";
import { decodeChanges, encodeChanges, withVersion } from "./changes.js";
import { NetChanges } from "./net-changes.js";
import { IS_NOTE, noteMissed, readNote, subjectOf, type Note, type RowNote } from "./notes.js";
import type { Source } from "./source.js";
import { tablesOf } from "./tables-of.js";
import { LACKS_VERSIONS, NEXT_VERSION, NO_VERSION } from "./versions.js";
import { wholeChanges } from "./whole-changes.js";

/** Bounds the adapter's memory, and how long a SQLite application waits for it. */
export const PACKED_AT_ONCE = { notes: 50_000, bytes: 32 * 1024 * 1024 };
/** As many records as are handed over at once. */
const LOOK_AHEAD = 512;

/** The stations that a capture's `recipient` stands for now. */
export type Members = (recipient: string) => string[];

const waiting = (limit: number): string => `
  SELECT r.record_no, CASE WHEN ${IS_NOTE} THEN ${fromOutbox("octet_length(statement)")} END AS bytes,
    CASE WHEN ${LACKS_VERSIONS} THEN ${fromOutbox(RECIPIENT)} END AS recipient
  FROM wilco_records r WHERE ${inState("new")} AND r.turn <= ${nextCut} ORDER BY r.turn LIMIT ${limit}`;

export async function needsPacking(database: Database): Promise<boolean> {
  const statements = (await tablesOf(database).hasCaptures()) ? "OR recipient IS NOT NULL" : "";
  const sql = `SELECT 1 FROM (${waiting(LOOK_AHEAD)}) w WHERE bytes IS NOT NULL ${statements} LIMIT 1`;
  return (await database.query(sql)).length > 0;
}

/** Turns the notes at the head of the outbox into records. A record takes the place of a note, so it keeps its order among statements. */
export function packNotes(database: Database, members: Members): Promise<void> {
  return database.atomically(async (query) => {
    const source = tablesOf(database, query);
    await source.lock([]);
    const captures = (await source.hasCaptures()) ? await selectCaptures(query) : [];
    await noteMissed(source, query, captures);
    const shared = captures.length > 0 ? await sharedTables(query) : [];
    const packing = new Packing(source, query, captures, members, shared);
    const { notes, statements } = await readHead(query, (note) => packing.rowOf(note));
    const noted = new Set([...notes.values()].map((note) => note?.[0]));
    await packing.checkSchemas(({ id }) => noted.has(id) || statements.size > 0);
    for (const [place, note] of notes)
      await (note ? packing.take(place, note) : packing.passStatement(place, statements.get(place)));
    await packing.finish([...notes.keys()].filter((place) => !statements.has(place)));
  });
}

interface Head {
  /** By record number, in their order. A statement, or a note that cannot be read, is undefined. */
  notes: Map<number, Note | undefined>;
  /** By record number, the recipient of each that still lacks its versions. */
  statements: Map<number, string | null>;
}

/** It reads more than `PACKED_AT_ONCE` only where no less can be packed by itself. */
async function readHead(query: Query, rowOf: (note: RowNote) => string, scale = 1): Promise<Head> {
  const [mostNotes, mostBytes] = [PACKED_AT_ONCE.notes * scale, PACKED_AT_ONCE.bytes * scale];
  // One query, since a second could see a later transaction without an earlier one.
  const rows = await query<{ record_no: number; bytes: number | null; recipient: string | null }>(
    waiting(mostNotes + 1),
  );
  let bytes = 0;
  const isFull = (row: (typeof rows)[0], at: number): boolean =>
    (bytes += row.bytes ?? 0) > mostBytes || at + 1 === mostNotes;
  const taken = rows.slice(0, rows.findIndex(isFull) + 1 || rows.length);
  const numbers = taken.flatMap(({ record_no, bytes }) => (bytes === null ? [] : record_no));
  const sql = "SELECT record_no, CAST(statement AS TEXT) AS statement FROM wilco_outbox WHERE record_no IN ($rows)";
  const texts = await withRows<{ record_no: number; statement: string }>(query, sql, numbers);
  const byNumber = new Map(texts.map(({ record_no, statement }) => [record_no, readNote(statement)]));
  const notes = taken.map(({ record_no }) => byNumber.get(record_no));
  const count = taken.length < rows.length ? wholeChanges(notes, rowOf) : taken.length;
  if (count === 0 && taken.length > 0) return readHead(query, rowOf, 2 * scale);
  return {
    notes: new Map(taken.slice(0, count).map(({ record_no }, at) => [record_no, notes[at]])),
    statements: new Map(
      taken.flatMap(({ record_no, bytes, recipient }) => (bytes === null ? [[record_no, recipient]] : [])),
    ),
  };
}

class Packing {
  private readonly byId: Map<number, Capture>;
  private readonly before: Map<Capture, string>;
  private readonly open = new Map<Capture, NetChanges>();
  /** The notes behind `open`, in their order. */
  private places: [number, Capture][] = [];
  private readonly used = new Set<number>();

  constructor(
    private readonly source: Source,
    private readonly query: Query,
    captures: Capture[],
    private readonly members: Members,
    private readonly shared: string[],
  ) {
    this.byId = new Map(captures.map((capture) => [capture.id, capture]));
    this.before = new Map(captures.map((capture) => [capture, JSON.stringify(capture)]));
  }

  rowOf([id, , was]: RowNote): string {
    return JSON.stringify([id, this.source.cellsOf(was).slice(0, this.byId.get(id)?.table.keyLength)]);
  }

  /** After the notes were read, so that none from after a change of schema is missed. A fresh copy takes their place. */
  async checkSchemas(matters: (capture: Capture) => boolean): Promise<void> {
    for (const capture of this.byId.values())
      if (matters(capture) && !capture.isStopped && capture.signature !== (await this.source.signature(capture)))
        capture.signature = null;
  }

  async take(place: number, note: Note): Promise<void> {
    const capture = this.byId.get(note[0]);
    if (!capture || capture.signature === null) return;
    if (note[1] === "stale") capture.signature = null;
    else if (note[1] === "copy") {
      await this.flush();
      const [, , joining, statement, isLast] = note;
      if (!joining) capture.version = isLast ? place : NO_VERSION;
      capture.stations ??= this.members(capture.recipient);
      capture.stations = [...new Set([...capture.stations, ...(joining ?? [])])];
      capture.joining = capture.joining.filter((station) => !joining?.includes(station));
      const version = isLast ? capture.version! : NO_VERSION;
      await this.write(place, joining ?? capture.stations, [capture], withVersion(statement, version));
    } else if (note[1] === "stop") {
      await this.flush();
      this.byId.delete(capture.id);
      await deleteCapture(this.query, capture);
    } else {
      const net =
        this.open.get(capture) ??
        new NetChanges(capture, (text) => this.source.cellsOf(text), this.shared.includes(capture.table.name));
      this.open.set(capture, net);
      this.places.push([place, capture]);
      capture.hasDeleted ||= note[1] === "delete" || note[1] === "truncate";
      if (note.length === 4) net.add(note);
      else net.truncate();
    }
  }

  /** A statement may read a captured table, so no change is moved past it. */
  async passStatement(place: number, recipient: string | null | undefined): Promise<void> {
    await this.flush();
    if (typeof recipient !== "string") return;
    const stations = new Set(this.members(recipient));
    const versions = [...this.byId.values()].flatMap((capture) => {
      const version = capture.signature === null || place < (capture.missedUntil ?? 0) ? NO_VERSION : capture.version;
      const isForThem = this.members(capture.recipient).some((station) => stations.has(station));
      return version !== undefined && isForThem ? [[capture.table.name, version]] : [];
    });
    const sql = "UPDATE wilco_records SET versions = $1 WHERE record_no = $2";
    await this.query(sql, [JSON.stringify(Object.fromEntries(versions)), place]);
  }

  /** Tables with the same stations share records, so a transaction is applied whole unless it is large. */
  private async flush(): Promise<void> {
    if (this.open.size === 0) return;
    const groups = new Map<string, Capture[]>();
    for (const capture of parentsFirst([...this.open.keys()].filter(({ signature }) => signature !== null))) {
      const stations = (capture.stations ?? []).toSorted().join();
      groups.set(stations, [...(groups.get(stations) ?? []), capture]);
    }
    for (const captures of groups.values()) {
      const nets = captures.map((capture) => this.open.get(capture)!.changes());
      const changes = [...nets.toReversed().flatMap((net) => net.removals), ...nets.flatMap((net) => net.additions)];
      const places = this.places.flatMap(([place, capture]) => (captures.includes(capture) ? place : []));
      for (const [at, statement] of encodeChanges(changes, places.length).entries()) {
        const names = new Set(decodeChanges(statement).changes.map(({ table }) => table.name));
        const changed = captures.filter(({ table }) => names.has(table.name));
        for (const capture of changed) if (capture.version) capture.version++;
        await this.write(places[at]!, captures[0]!.stations ?? [], changed, withVersion(statement, NEXT_VERSION));
      }
    }
    this.open.clear();
    this.places = [];
  }

  async finish(places: number[]): Promise<void> {
    await this.flush();
    const spare = places.filter((place) => !this.used.has(place));
    for (const table of ["wilco_outbox", "wilco_records"])
      await withRows(this.query, `DELETE FROM ${table} WHERE record_no IN ($rows)`, spare);
    await withRows(this.query, "INSERT INTO wilco_packed VALUES $rows ON CONFLICT DO NOTHING", [...this.used]);
    for (const capture of this.byId.values()) {
      if (JSON.stringify(capture) !== this.before.get(capture)) await saveCapture(this.query, capture);
    }
  }

  /** It names stations, and not their group, so that one which joins gets no change before its copy. */
  private async write(place: number, stations: string[], captures: Capture[], statement: string): Promise<void> {
    if (stations.length === 0) return;
    this.used.add(place);
    const tables = captures.map(({ table }) => table.name);
    await noteRowTables(this.query, place, tables);
    await this.query("UPDATE wilco_outbox SET recipient = $1, subject = $2, statement = $3 WHERE record_no = $4", [
      stations.join(),
      subjectOf(tables),
      statement,
      place,
    ]);
  }
}
