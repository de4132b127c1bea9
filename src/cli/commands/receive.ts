import { formatBody } from "../../../protocol/api/body.js";
import type { Message } from "../../client/index.js";
import { indented } from "../../terminal/indented.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJsonText, warn, writeOut } from "../../terminal/terminal.js";
import { runCommand } from "../support/exec.js";
import { withLastingClient, type StationOptions } from "../support/station.js";

interface ReceiveOptions extends StationOptions {
  topic: string;
  exec?: string;
  count?: number;
  raw?: boolean;
}

export async function receive(options: ReceiveOptions): Promise<void> {
  if (options.raw && process.stdout.isTTY) throw new Error("--raw is not for a terminal. Redirect it to a file.");
  const stopping = stopSignal();
  await withLastingClient(options, async (client) => {
    const messages = client.consume(options.topic, { signal: stopping });
    await messages.ready;
    if (process.stderr.isTTY) warn(`Receiving on topic ${options.topic}. Press Ctrl-C to stop.`);
    let remaining = options.count ?? Infinity;
    for await (const message of messages) {
      if (message.withdrawn) {
        await message.fail(`it was ${message.withdrawn} before a verdict was given`);
        warn(`Skipped ${describe(message)}, which was ${message.withdrawn}.`);
        continue;
      }
      const reason = await handle(message, options);
      // Ctrl-C reaches the command too. That is no fault of the message, which is left to be handed over again.
      if (reason !== undefined && stopping.aborted) return;
      // Leaving first keeps the next message from being handed over to nobody, and so marked redelivered.
      if (--remaining === 0) await messages.close();
      await (reason === undefined ? message.pass() : message.fail(reason));
      if (reason !== undefined) warn(`Rejected ${describe(message)}: ${reason}`);
    }
  });
}

/** Returns why the message failed, if it did. */
async function handle(message: Message, { exec, json, raw }: ReceiveOptions): Promise<string | undefined> {
  if (raw) await writeOut(message.bytes);
  else if (json) await printJsonText(asJson(message));
  else await print(heading(message), ...headerLines(message));
  // With --json, standard output holds only JSON.
  if (exec !== undefined) return runCommand(exec, message, json ? process.stderr.fd : process.stdout.fd);
  if (!raw && !json) await writeOut(indented(message));
  return undefined;
}

function describe({ id, subject, from }: Message): string {
  return `${subject ? `"${subject}"` : `message ${id}`} from ${from}`;
}

function heading({ id, from, application, subject, precedence, redelivered, replyTo }: Message): string {
  const marks = [
    id,
    application && `by ${application}`,
    precedence !== "routine" && precedence.toUpperCase(),
    redelivered && "redelivered",
    replyTo && `in reply to ${replyTo}`,
  ];
  return `From ${from} (${marks.filter(Boolean).join(", ")})${subject ? `: ${subject}` : ""}`;
}

/** Each starts with a word of ours, so that a header cannot pass for a heading or for the indented body. */
function headerLines({ headers = {} }: Message): string[] {
  return Object.entries(headers).map(([name, value]) => `Header ${name}: ${value}`);
}

function asJson(message: Message): string {
  const { id, from, application, topic, subject, headers, replyTo, request } = message;
  const { precedence, stream, seq, ageMs, redelivered } = message;
  const names = { id, from, application, topic, subject, headers, replyTo, request };
  const head = JSON.stringify({ ...names, precedence, stream, seq, ageMs, redelivered });
  return `${head.slice(0, -1)},${formatBody(message)}}`;
}
