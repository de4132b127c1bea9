import { formatWithBody } from "../../../protocol/api/body.js";
import type { Body } from "../../../protocol/api/types.js";
import { size } from "../../../protocol/api/units.js";
import type { JournalEntry } from "../../client/index.js";
import { csvRow } from "../../terminal/csv.js";
import { indented } from "../../terminal/indented.js";
import { jsonLine, manyLines, oneLine } from "../../terminal/terminal.js";

const COLUMNS = (
  "at kind id topic source from to application precedence subject headers replyTo again side status cause reason note " +
  "action socket details bytes bodyOmitted body bodyBase64 cursor"
).split(" ");

export const CSV_HEADING = csvRow(COLUMNS);

const bodyOf = ({ format, bodyBytes }: JournalEntry): Body | undefined => format && { format, bytes: bodyBytes! };

export function asJson(entry: JournalEntry): string {
  const fields = { ...entry, format: undefined, bodyBytes: undefined, body: bodyOf(entry) };
  return jsonLine(formatWithBody(fields));
}

export function asCsv(entry: JournalEntry): string {
  const bytes = entry.bodyBytes && Buffer.from(entry.bodyBytes);
  const isBinary = entry.format === "bytes";
  const values: Record<string, unknown> = {
    ...entry,
    to: entry.to?.join(" "),
    body: isBinary ? undefined : bytes?.toString(),
    bodyBase64: isBinary ? bytes?.toString("base64") : undefined,
  };
  const cells = COLUMNS.map((name) => values[name] ?? "").map((value) =>
    typeof value === "string" ? value : JSON.stringify(value),
  );
  // A file gets the text unchanged, but text must not steer a terminal.
  return csvRow(process.stdout.isTTY ? cells.map(manyLines) : cells);
}

export function asText(entry: JournalEntry): string {
  const { at, kind, id, headers, replyTo, bytes, bodyOmitted } = entry;
  const body = bodyOf(entry);
  const lines = [
    [at, kind.padEnd(8), id, summaryOf(entry)].filter(Boolean).join("  "),
    ...(replyTo ? [`  (in reply to ${replyTo})`] : []),
    ...(headers ? [`  (headers ${JSON.stringify(headers)})`] : []),
    ...(bodyOmitted
      ? [`  (${size(bytes!)}, not kept)`]
      : body?.format === "bytes"
        ? [`  (${size(bytes!)}, binary)`]
        : []),
  ];
  return lines.map((line) => `${oneLine(line)}\n`).join("") + (body && body.format !== "bytes" ? indented(body) : "");
}

function summaryOf(entry: JournalEntry): string {
  const { kind, topic, source, from, to = [], application, precedence, subject, again, socket, details } = entry;
  const about = source ? ` from ${source}` : topic ? ` on ${topic}` : "";
  if (kind === "operator")
    return `${entry.action}${about}${socket ? ` through ${socket}` : ""} ${JSON.stringify(details ?? {})}`;
  const route = `${from}${application ? ` (${application})` : ""} to ${to.join(", ")}${about}`;
  if (kind !== "verdict")
    return `${route}, ${precedence}${again ? `, ${again}` : ""}${subject === undefined ? "" : `: ${subject}`}`;
  const text = entry.note ?? entry.reason;
  return `${route}, ${entry.cause ?? "passed"}${text ? `: ${text}` : ""}`;
}
