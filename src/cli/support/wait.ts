import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Status } from "../../client/index.js";
import { CLEAR_LINE } from "../../terminal/live-line.js";
import { progressLine } from "../../terminal/progress-line.js";
import { sentence, sentences } from "../../terminal/sentences.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import { shellWord } from "../../terminal/units.js";

const REDRAW_MS = 250;

/** Prints the id of a message that the gateway has taken, and with `wait` its verdicts. */
export async function reportAccepted(
  client: Client,
  id: string,
  { wait, json }: { wait?: boolean; json?: boolean },
): Promise<void> {
  if (!json) await print(id);
  if (wait) await waitForVerdicts(client, id, json);
  else if (json) await printJson({ id });
}

/** Reports a message once it is settled, and throws unless every recipient passed it. */
export async function waitForVerdicts(client: Client, id: string, json: boolean | undefined): Promise<void> {
  const settled = new AbortController();
  if (process.stderr.isTTY) void drawProgress(client, id, settled.signal);
  const status = await client.settled(id).finally(() => settled.abort());
  await (json ? printJson(status) : print(...sentences({ ...status, recipients: passes(status) })));
  const failures = status.recipients.filter((recipient) => recipient.status === "fail");
  if (failures.length === 0) return;
  const lines = failures.map((recipient) => sentence(status, recipient));
  const last = lines.pop();
  for (const line of lines) warn(line);
  throw new Error([last, advice(status)].join(" ").trim());
}

/** What the sender can still do about a failure. */
export function advice({ id, recipients }: Status): string {
  const causes = recipients.map((recipient) => recipient.cause);
  const word = shellWord(id);
  if (causes.includes("rejected")) return `Try again with "wilco resend ${word}", or "wilco cancel ${word}".`;
  return causes.includes("expired") ? `Try again with "wilco resend ${word}".` : "";
}

const passes = (status: Status): Status["recipients"] => status.recipients.filter((each) => each.status === "pass");

/** `watch` says nothing of progress, so this asks. */
async function drawProgress(client: Client, id: string, signal: AbortSignal): Promise<void> {
  signal.addEventListener("abort", () => process.stderr.write(CLEAR_LINE));
  try {
    for (let status = await client.status(id); !signal.aborted; status = await client.status(id)) {
      process.stderr.write(CLEAR_LINE + progressLine(status, process.stderr.columns || 80));
      await sleep(REDRAW_MS, undefined, { signal });
    }
  } catch {
    // The wait is over, or is about to report the same error.
  }
}
