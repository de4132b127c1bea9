import { fstatSync } from "node:fs";
import { destination, pino, stdTimeFunctions, type Logger, type LoggerOptions } from "pino";
import { withoutLineBreaks } from "../../protocol/api/lines.js";
import type { LogLevel } from "../config/config.js";
import { LogThrottle } from "./log-throttle.js";

const SYSLOG_PRIORITIES: Record<string, number> = { debug: 7, info: 6, warn: 4, error: 3 };

/** Logs JSON lines to standard error. A full disk or an unread pipe loses lines, and never stops the gateway. */
export function createLog(base: object, level: LogLevel): Logger {
  const stderr = destination({ dest: 2, sync: true, maxLength: 65536, retryEAGAIN: () => false });
  stderr.on("error", () => {});
  const toJournal = isJournal();
  const options: LoggerOptions = {
    level,
    base: toJournal ? null : base,
    timestamp: !toJournal && stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    // Only the message and stack are logged, because an error's other properties can contain users' data.
    serializers: { err: (error: Error) => ({ message: error.message, stack: error.stack }) },
    hooks: { streamWrite: (json) => `${withoutLineBreaks(toJournal ? journalLine(json) : json.trimEnd())}\n` },
  };
  const unthrottled = pino(options, stderr);
  const throttle = new LogThrottle((leftOut, like) => unthrottled.warn({ leftOut, like }, "log lines were left out"));
  const logMethod: NonNullable<LoggerOptions["hooks"]>["logMethod"] = function (given, write) {
    const [first, second] = given as unknown[];
    const { link = "" } = first as { link?: string };
    if (throttle.admits(String(second ?? first), link)) write.apply(this, given);
  };
  return pino({ ...options, hooks: { ...options.hooks, logMethod } }, stderr);
}

/** Whether standard error is systemd's journal. JOURNAL_STREAM alone does not show that, since it is inherited. */
function isJournal(): boolean {
  const { dev, ino } = fstatSync(2);
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

/** Formats a line for the journal, which adds the time and the unit, and takes the level from the prefix. */
function journalLine(json: string): string {
  const { level, msg, ...fields } = JSON.parse(json) as { level: string; msg: string };
  const text = msg.replace(/\p{Cc}/gu, " ");
  return `<${SYSLOG_PRIORITIES[level]}>${text}${Object.keys(fields).length > 0 ? ` ${JSON.stringify(fields)}` : ""}`;
}
