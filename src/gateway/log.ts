import { destination, pino, stdTimeFunctions, type Logger } from "pino";
import type { LogLevel } from "./config.js";

/** JSON lines on standard error. A full disk or an unread pipe costs log lines and never stops the gateway. */
export function createLog(base: object, level: LogLevel): Logger {
  const stderr = destination({ dest: 2, sync: true, maxLength: 65536, retryEAGAIN: () => false });
  stderr.on("error", () => {});
  return pino(
    {
      level,
      base,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // An error's other properties can hold the data that caused it.
      serializers: { err: (error: Error) => ({ message: error.message, stack: error.stack }) },
    },
    stderr,
  );
}
