import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Message } from "../../client/index.js";
import { clipped } from "../../common/clipped.js";
import { manyLines } from "../../terminal/terminal.js";

const KEPT_ERROR_CHARACTERS = 64 * 1024;
/** A program that the command left running may hold its standard error open for ever. */
const LAST_OUTPUT_MS = 250;

/**
 * Runs the operator's command on one message, and returns why it failed, if it did. Nothing that the sender wrote
 * is ever part of the command line.
 */
export async function runCommand(command: string, message: Message, output: number): Promise<string | undefined> {
  const child = spawn(command, {
    shell: true,
    stdio: ["pipe", output, "pipe"],
    env: { ...process.env, ...variables(message) },
  });
  let errors = "";
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    process.stderr.write(manyLines(text));
    errors = (errors + text).slice(-KEPT_ERROR_CHARACTERS);
  });
  // A command may exit without reading the body. Its exit status is still the verdict.
  child.stdin?.on("error", () => undefined).end(message.bytes);
  const closed = new Promise((resolve) => child.on("close", resolve));
  const [code, signal] = (await once(child, "exit")) as [number | null, string | null];
  await Promise.race([closed, sleep(LAST_OUTPUT_MS, undefined, { ref: false })]);
  child.stderr?.destroy();
  if (code === 0) return undefined;
  const lastLine = errors.trimEnd().split("\n").pop()?.trim();
  return clipped(lastLine || `the command ${signal ? `was ended by ${signal}` : `exited with status ${code}`}`);
}

/** A header whose name a shell could not use is only in WILCO_HEADERS. */
function headerVariables({ headers = {} }: Message): Record<string, string> {
  const usable = Object.entries(headers).filter(([name]) => /^[\w.-]+$/.test(name));
  return Object.fromEntries(
    usable.map(([name, value]) => [`WILCO_HEADER_${name.toUpperCase().replace(/\W/g, "_")}`, value]),
  );
}

function variables(message: Message): Record<string, string> {
  const values = {
    WILCO_ID: message.id,
    WILCO_FROM: message.from,
    WILCO_FROM_APPLICATION: message.application ?? "",
    WILCO_TOPIC: message.topic,
    WILCO_SUBJECT: message.subject ?? "",
    WILCO_HEADERS: JSON.stringify(message.headers ?? {}),
    WILCO_REPLY_TO: message.replyTo ?? "",
    WILCO_PRECEDENCE: message.precedence,
    WILCO_STREAM: message.stream,
    WILCO_SEQ: String(message.seq),
    WILCO_AGE_MS: String(message.ageMs),
    WILCO_REDELIVERED: message.redelivered ? "1" : "0",
    WILCO_FORMAT: message.format,
    ...headerVariables(message),
  };
  // The environment cannot hold a NUL.
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replaceAll("\0", "\ufffd")]));
}
