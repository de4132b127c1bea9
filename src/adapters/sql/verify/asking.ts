import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Info, Message, Subscription } from "../../../client/index.js";
import { retry } from "../../../common/retry.js";
import { Turns } from "../../../common/turns.js";
import { highestIds } from "../applied.js";
import { readCaptures, tablesOf } from "../capture/tables-of.js";
import { Unavailable, type Database, type Query } from "../database.js";
import { topicsOf } from "../messages.js";
import { inState, type StatusRow } from "../records.js";
import { stationsIn } from "../sending.js";
import { REMOVED } from "../statuses.js";
import { answer as answerFormat, type Answer, type Question } from "./protocol.js";
import { inSnapshot, scan, type Scan } from "./scan.js";

const ID_BYTES = 6;
const LOOK_MS = 500;
/** An adapter that runs, and has room, hands something over in this time. */
const IDLE_ADAPTER_MS = 15_000;
const LOCK_WAIT_MS = 500;

/** A station has given no answer that can be used. The message says why, as a clause. */
export class NoAnswer extends Error {}

/** This database at the moment of a question. */
export interface Cut {
  scans: Map<string, Scan | undefined>;
  /** The highest ids that had been applied here. */
  applied: string[];
}

interface Answered {
  cut: Cut;
  tables: Answer["tables"];
}

interface Request {
  station: string;
  question: Question;
}

/**
 * Puts questions to stations. A question takes its place among the records at the moment when this database is read,
 * so the station answers with just the records applied that had been committed here.
 */
export class Asking {
  private readonly turns = new Turns();
  private readonly answers = new Map<string, Answer | undefined>();
  private readonly subscription: Subscription<Message>;
  /** Questions that are put together share one reading of the tables. */
  private next: { requests: Request[]; cut: Promise<Cut> } | undefined;
  private arrived = new AbortController();

  constructor(
    private readonly database: Database,
    private readonly reader: Database,
    client: Client,
    private readonly net: Info,
    topic: string,
    private readonly timeoutMs: number,
  ) {
    this.subscription = client.consume(topicsOf(topic).answers);
  }

  async open(): Promise<void> {
    await this.subscription.ready.catch((error: { code?: string }) => {
      throw error.code === "topic_busy"
        ? new Error("Another wilco sql verify is running here. Wait for it to end.")
        : (error as Error);
    });
    // If the gateway goes away, the questions run out of time.
    this.listen().catch(() => {});
  }

  close(): Promise<void> {
    return this.subscription.close();
  }

  /** A fresh copy that is decided on while a question waits comes behind it, so the question is put again. */
  async ask(station: string, tables: Question["tables"]): Promise<Answered> {
    const replaced = async (): Promise<unknown> =>
      (
        await this.query("SELECT count(*) AS n FROM wilco_replays WHERE station = $1 AND state = 'cancelled'", [
          station,
        ])
      )[0]!.n;
    for (;;) {
      const before = await replaced();
      const untilMs = performance.now() + Math.min(this.timeoutMs, IDLE_ADAPTER_MS);
      while (performance.now() < untilMs && (await this.awaitsCopy(station))) await sleep(LOOK_MS);
      const answered = await this.askOnce(station, tables);
      if ((await replaced()) === before) return answered;
    }
  }

  private async awaitsCopy(station: string): Promise<boolean> {
    const captures = await this.turns.take(() => this.patiently(() => readCaptures(this.database)));
    return captures.some(
      ({ isStopped, recipient, stations, joining }) =>
        !isStopped &&
        stations &&
        stationsIn(this.net, recipient).includes(station) &&
        ![...stations, ...joining].includes(station),
    );
  }

  private async askOnce(station: string, tables: Question["tables"]): Promise<Answered> {
    await this.checkFlowing(station);
    const id = randomBytes(ID_BYTES).toString("base64url");
    const key = `${station} ${id}`;
    this.answers.set(key, undefined);
    if (!this.next) {
      const requests: Request[] = [];
      const cut = this.turns.take(() => {
        this.next = undefined;
        return this.patiently(() => this.cut(requests));
      });
      this.next = { requests, cut };
    }
    const { dialect } = this.database;
    this.next.requests.push({ station, question: { id, ttlMs: this.timeoutMs, dialect, tables } });
    try {
      const cut = await this.next.cut;
      const answer = await this.awaitAnswer(station, id, key);
      if (answer.refusal !== undefined) throw new NoAnswer(answer.refusal);
      if (answer.tables.length !== tables.length) throw new NoAnswer("its answer cannot be read");
      return { cut, tables: answer.tables };
    } finally {
      this.answers.delete(key);
      await this.query("DELETE FROM wilco_questions WHERE id = $1", [id]);
    }
  }

  /** Runs `work` while no record, and no change to these tables, can be committed, so that what it reads and what it queues agree. */
  betweenRecords<T>(tables: string[], work: (query: Query) => Promise<T>): Promise<T> {
    return this.turns.take(() => this.patiently(() => this.locked(work, tables)));
  }

  private readonly query: Query = (sql, values) =>
    this.turns.take(() => this.patiently(() => this.database.query(sql, values)));

  private patiently<T>(work: () => Promise<T>): Promise<T> {
    const untilMs = performance.now() + this.timeoutMs;
    return retry(
      { firstMs: LOCK_WAIT_MS, maxMs: 4 * LOCK_WAIT_MS, signal: new AbortController().signal },
      work,
      (error) => {
        const isLocked = error instanceof Unavailable && /lock/.test(error.message);
        if (!isLocked || performance.now() > untilMs) throw error;
      },
    );
  }

  private locked<T>(work: (query: Query) => Promise<T>, tables: string[] = []): Promise<T> {
    return this.database.atomically(async (query) => {
      await tablesOf(this.database, query).lock(tables);
      // The application's new transactions queue behind a lock that waits, so it gives way soon.
      if (this.database.dialect === "PostgreSQL")
        await query(`SET LOCAL lock_timeout = ${LOCK_WAIT_MS}; LOCK wilco_outbox IN SHARE ROW EXCLUSIVE MODE`);
      return work(query);
    });
  }

  private async cut(requests: Request[]): Promise<Cut> {
    const { database, reader } = this;
    const queue = async (query: Query): Promise<void> => {
      for (const { station, question } of requests) {
        await query(
          `INSERT INTO wilco_questions (id, after_turn, station, question, ttl_ms)
            VALUES ($1, coalesce((SELECT max(turn) FROM wilco_records), 0), $2, $3, $4)`,
          [question.id, station, JSON.stringify(question), question.ttlMs],
        );
      }
    };
    const read = async (from: Database, query: Query): Promise<Cut> => {
      const scans: Cut["scans"] = new Map();
      for (const [name, wanted] of requests.flatMap(({ question }) => question.tables))
        if (typeof wanted === "number" && !scans.has(name)) scans.set(name, await scan(from, query, name));
      return { scans, applied: await highestIds(query) };
    };
    // In SQLite's other journal modes a reader keeps writers out anyway, and would keep out the question.
    if (database.dialect === "SQLite" && (await database.query("PRAGMA journal_mode"))[0]!.journal_mode !== "wal")
      return this.locked((query) => queue(query).then(() => read(database, query)));
    return inSnapshot(reader, async (snapshot) => {
      await this.locked((query) => snapshot("SELECT 1 FROM wilco_state").then(() => queue(query)));
      return read(reader, snapshot);
    });
  }

  private async listen(): Promise<void> {
    for await (const message of this.subscription) {
      const answer = answerFormat.safeParse(message.body).data;
      const key = `${message.from} ${answer?.id}`;
      await message.pass();
      if (this.answers.has(key)) this.answers.set(key, answer);
      this.arrived.abort();
      this.arrived = new AbortController();
    }
  }

  private async awaitAnswer(station: string, id: string, key: string): Promise<Answer> {
    const askedAtMs = performance.now();
    let handed = { upTo: undefined as unknown, atMs: askedAtMs };
    for (;;) {
      await this.checkFlowing(station);
      const [queued] = await this.query(
        `SELECT (SELECT min(turn) FROM wilco_records r WHERE ${inState("new")}) AS turn FROM wilco_questions WHERE id = $1`,
        [id],
      );
      const answer = this.answers.get(key);
      if (answer) return answer;
      const nowMs = performance.now();
      if (queued?.turn !== handed.upTo) handed = { upTo: queued?.turn, atMs: nowMs };
      const isLate = nowMs > askedAtMs + this.timeoutMs;
      if (queued && (isLate || nowMs > handed.atMs + IDLE_ADAPTER_MS))
        throw new NoAnswer("the question was not sent: start wilco sql on this database, or see wilco sql status");
      if (isLate) throw new NoAnswer("no answer in time: see that its wilco sql runs, or raise --timeout");
      await sleep(LOOK_MS, undefined, { signal: this.arrived.signal }).catch(() => {});
    }
  }

  /** A failed record holds a question as it holds other records. */
  private async checkFlowing(station: string): Promise<void> {
    const failures = await this.query<StatusRow>(
      `SELECT station, min(record_no) AS record_no FROM wilco_status
        WHERE status = 'Fail' AND record_no > 0 AND coalesce(reason, '') NOT IN ('cancelled', '${REMOVED}') GROUP BY station ORDER BY 2`,
    );
    const failed = failures.find((row) => stationsIn(this.net, row.station).includes(station));
    if (failed) throw new NoAnswer(`record ${failed.record_no} has failed for it: resend or cancel that first`);
  }
}
