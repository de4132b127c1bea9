import type { Client, Info } from "../../../client/index.js";
import { retry } from "../../../common/retry.js";
import type { Surroundings } from "../../adapter.js";
import { tablesOf } from "../capture/tables-of.js";
import { otherWriters } from "../capture/take-copy.js";
import { Unavailable, type Database, type Query } from "../database.js";
import { senderOf } from "../ids.js";
import { topicsOf } from "../messages.js";
import { RECIPIENT } from "../records.js";
import { stationsIn, type SendTerms } from "../sending.js";
import { question as questionFormat, type Answer, type Question } from "./protocol.js";
import { inSnapshot, scan } from "./scan.js";
import { eachDigest, sketchOf } from "./sketch.js";

/** Records wait behind a question, so a table that cannot be read is not waited for long. */
const PATIENCE_MS = 10_000;

interface Asked {
  /** Of the message that carried the question. */
  id: string;
  from: string;
  question: string;
  isAccepted: boolean;
}

/** The station's half of `wilco sql verify`. */
export async function answerQuestion(
  { log, signal }: Surroundings,
  database: Database,
  client: Client,
  { topic, precedence }: SendTerms,
  asked: Asked,
): Promise<void> {
  const { from, question: text, isAccepted } = asked;
  try {
    const question = questionFormat.parse(JSON.parse(text));
    const net = await client.info();
    const untilMs = performance.now() + PATIENCE_MS;
    const read = (): Promise<Answer["tables"]> =>
      inSnapshot(database, (query) => examine(database, query, net, asked, question));
    const { dialect } = database;
    const refusal = !isAccepted
      ? `it accepts no statements from ${from}`
      : question.dialect !== dialect && `its database is ${dialect}, which cannot be compared with ${question.dialect}`;
    const said = refusal
      ? { refusal }
      : await retry({ firstMs: 100, maxMs: 1000, signal }, read, (error) => {
          if (!(error instanceof Unavailable) || performance.now() > untilMs) throw error;
        }).then(
          (tables) => ({ tables }),
          (error: Error) => ({ refusal: `it cannot read its database: ${error.message}` }),
        );
    const { id, ttlMs } = question;
    await client.send({
      to: from,
      topic: topicsOf(topic).answers,
      precedence,
      ttlMs,
      ordered: false,
      body: { id, ...said },
    });
  } catch (error) {
    if (signal.aborted) throw error;
    log.warn({ from }, `a question of wilco sql verify went unanswered: ${(error as Error).message}`);
  }
}

async function examine(
  database: Database,
  query: Query,
  net: Info,
  { id, from }: Asked,
  { tables }: Question,
): Promise<Answer["tables"]> {
  const answers: Answer["tables"] = [];
  const hasCaptures = await tablesOf(database, query).hasCaptures();
  for (const [name, wanted] of tables) {
    const found = await scan(database, query, name);
    if (!found) answers.push(null);
    else if (typeof wanted === "number") {
      const sketch = sketchOf(found.digests, wanted).toString("base64");
      answers.push({
        shape: found.table.shape,
        rows: found.keys.length,
        sketch,
        own: await lastOwn(query, net, from, name),
        shared: (hasCaptures && (await otherWriters({ query }, senderOf(id), found.table)) !== undefined) || undefined,
      });
    } else {
      const keys = new Map([...eachDigest(found.digests)].map((digest, row) => [digest, found.keys[row]]));
      answers.push({ keys: wanted.map((digest) => keys.get(digest) ?? null) });
    }
  }
  return answers;
}

/**
 * Records go both ways, and those on their way to the asker are no differences either. A captured change that is not
 * packed yet names its table only in its subject.
 */
async function lastOwn(query: Query, net: Info, asker: string, table: string): Promise<string | undefined> {
  const latest = await query<{ recipient: string; message_id: string | null }>(
    `SELECT last.recipient, message_id FROM wilco_records JOIN (
        SELECT coalesce(r.sent_to, ${RECIPIENT}) AS recipient, max(r.turn) AS turn
        FROM wilco_records r LEFT JOIN wilco_outbox o ON o.record_no = r.record_no
        WHERE coalesce(lower(o.statement) LIKE $1 OR lower(coalesce(o.subject, '')) LIKE $1, true)
          AND (r.state = 'new' OR r.message_id IS NOT NULL)
          AND NOT EXISTS (SELECT 1 FROM wilco_status WHERE record_no = r.record_no AND station = $2 AND status = 'Fail')
          AND (SELECT station FROM wilco_state) = $3
        GROUP BY 1) last USING (turn) ORDER BY turn DESC`,
    [`%${table.toLowerCase().replace(/^.*\./, "").replace(/\W+/g, "%")}%`, asker, net.name],
  );
  const record = latest.find(({ recipient }) => stationsIn(net, recipient).includes(asker));
  return record && (record.message_id ?? "");
}
