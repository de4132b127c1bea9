import type { Client, Info } from "../../../client/index.js";
import type { Surroundings } from "../../adapter.js";
import { Unavailable, type Database } from "../database.js";
import { FINAL } from "../amend.js";
import { ownStatus, saveStatuses, type StatusRow } from "../records.js";
import { withRows } from "../rows.js";
import { stationsIn } from "../sending.js";
import { saveCapture, selectCaptures, type Capture } from "./captures.js";
import { needsPacking, packNotes } from "./pack.js";
import { addCopies, capturable, startCaptures } from "./start.js";
import { readCaptures, tablesOf } from "./tables-of.js";

const REVIEW_MS = 1000;
const DELETED_AT_ONCE = 4096;
/** No record has this number. Its statuses say why a table's changes are not being sent. */
export const ABOUT_CAPTURE = 0;

/** The sender's part of capture: packs changes, follows schemas and groups, and deletes what has passed. */
export class CaptureFollower {
  private net!: Info;
  private reviewAtMs = 0;

  constructor(
    private readonly surroundings: Surroundings,
    private readonly database: Database,
    private readonly client: Client,
  ) {}

  /** Call it before each hand-over. */
  async step(): Promise<void> {
    const { database } = this;
    const isDue = (await tablesOf(database).hasCaptures()) && performance.now() >= this.reviewAtMs;
    if (isDue) await this.review();
    if (!(await needsPacking(database)) && !(isDue && tablesOf(database).mayHaveMissed())) return;
    this.net = await this.client.info();
    const members = new Map<string, string[]>();
    await packNotes(database, (recipient) => {
      if (!members.has(recipient)) members.set(recipient, stationsIn(this.net, recipient));
      return members.get(recipient)!;
    });
    if (!isDue && (await readCaptures(database)).some(({ signature }) => signature === null)) await this.review();
  }

  private async review(): Promise<void> {
    const { database } = this;
    const source = tablesOf(database);
    this.net = await this.client.info();
    const problems: StatusRow[] = [];
    const changed: Capture[] = [];
    const regrouped: Capture[] = [];
    for (const capture of (await readCaptures(database)).filter(({ isStopped }) => !isStopped)) {
      const { name } = capture.table;
      const fail = (reason: string): number => problems.push(ownStatus(ABOUT_CAPTURE, name, "Fail", reason));
      const unknown = capture.recipient.split(",").find((each) => !this.isKnown(each));
      if (capture.signature === (await source.signature(capture))) {
        if (unknown) fail(`There is no other station or group ${unknown}. Capture ${name} again with the right --to.`);
        const { joined, left } = this.difference(capture);
        if (joined.length + left.length > 0) regrouped.push(capture);
      } else if (!(await source.describe(name))) {
        fail(`${name} was dropped or renamed, and its recipients keep it. Make it again, or uncapture it.`);
      } else {
        const table = await capturable(source, name);
        if (typeof table === "string") fail(table);
        else changed.push(capture);
      }
    }
    for (const [captures, copy] of [
      [changed, () => this.restart(changed)],
      [regrouped, () => this.regroup(regrouped)],
    ] as const) {
      if (captures.length === 0) continue;
      await copy().catch((error: unknown) => {
        // The application holds a lock, and the other tables' changes need not wait for that.
        const reason = `A fresh copy waits: ${(error as Error).message}`;
        const status = error instanceof Unavailable ? "Pending" : "Fail";
        for (const { table } of captures) problems.push(ownStatus(ABOUT_CAPTURE, table.name, status, reason));
      });
    }
    await this.report(problems);
    await this.deletePassed();
    this.reviewAtMs = performance.now() + REVIEW_MS;
  }

  private isKnown(name: string): boolean {
    const { name: own, stations, groups } = this.net;
    return name === "all" || Object.hasOwn(groups, name) || (name !== own && stations.includes(name));
  }

  private difference({ recipient, stations, joining }: Capture): { joined: string[]; left: string[] } {
    if (stations === null) return { joined: [], left: [] };
    const members = stationsIn(this.net, recipient);
    return {
      joined: members.filter((station) => !stations.includes(station) && !joining.includes(station)),
      left: stations.filter((station) => !members.includes(station)),
    };
  }

  private async restart(captures: Capture[]): Promise<void> {
    await startCaptures(
      this.database,
      new Map(captures.map(({ table, recipient }) => [table.name, recipient])),
      captures,
    );
    const tables = captures.map(({ table }) => table.name);
    this.surroundings.log.info({ tables }, "a captured table's schema changed, so a fresh copy is sent");
  }

  /** A station that has joined gets a copy of its own. */
  private regroup(wanted: Capture[]): Promise<void> {
    return this.database.atomically(async (query) => {
      const source = tablesOf(this.database, query);
      await source.lock(wanted.map(({ table }) => table.name));
      const joiners = new Map<Capture, string[]>();
      for (const capture of await selectCaptures(query)) {
        if (!wanted.some(({ id }) => id === capture.id) || capture.signature !== (await source.signature(capture)))
          continue;
        const { joined, left } = this.difference(capture);
        const stations = capture.stations!.filter((station) => !left.includes(station));
        await saveCapture(query, { ...capture, stations, joining: [...capture.joining, ...joined] });
        if (joined.length > 0) joiners.set(capture, joined);
      }
      await addCopies(source, query, [...joiners.keys()], (capture) => joiners.get(capture)!);
    });
  }

  private async report(problems: StatusRow[]): Promise<void> {
    const where = `FROM wilco_status WHERE record_no = ${ABOUT_CAPTURE}`;
    const before = (await this.database.query<StatusRow>(`SELECT reason ${where}`)).map(({ reason }) => reason);
    const fresh = problems.filter(({ reason }) => !before.includes(reason));
    if (fresh.length === 0 && problems.length === before.length) return;
    await this.database.atomically(async (query) => {
      await query(`DELETE ${where}`);
      await saveStatuses(query, [...new Map(problems.map((row) => [row.station, row])).values()]);
    });
    for (const { reason } of fresh) this.surroundings.log.warn({}, reason!);
  }

  /** A record that has failed somewhere is kept, for a resend. */
  private async deletePassed(): Promise<void> {
    const passed = await this.database.query<{ record_no: number }>(
      `SELECT record_no FROM wilco_packed p WHERE (SELECT state FROM wilco_records WHERE record_no = p.record_no) = 'settled'
        AND NOT EXISTS (SELECT 1 FROM wilco_status WHERE record_no = p.record_no AND NOT ${FINAL}) LIMIT ${DELETED_AT_ONCE}`,
    );
    if (passed.length === 0) return;
    const numbers = passed.map(({ record_no }) => record_no);
    await this.database.atomically(async (query) => {
      for (const table of ["wilco_outbox", "wilco_packed"])
        await withRows(query, `DELETE FROM ${table} WHERE record_no IN ($rows)`, numbers);
    });
  }
}
