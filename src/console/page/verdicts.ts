import type { MessageHeaders, Precedence, RecipientStatus } from "../../client/index.js";
import type { ShownStatus } from "../api.js";
import { h, type Content } from "./dom.js";
import { capital } from "./format.js";
import { aside, badge, quoted, type Tone } from "./parts.js";
import { span } from "./units.js";

export function titleOf({
  id,
  subject,
  action,
  topic,
}: Pick<ShownStatus, "id" | "subject" | "action"> & { topic?: string }): string {
  return action ? `${capital(action)} ${topic}` : subject || `Message ${id}`;
}

export const heldBehind = (id: string, subject: string | undefined): string =>
  `behind “${titleOf({ id, subject })}”, which failed`;

export const precedenceMark = (precedence: Precedence): Content =>
  precedence !== "routine" && h("span", { class: "precedence" }, precedence);

export const headerLines = (headers: MessageHeaders | undefined): Content =>
  headers && Object.entries(headers).map(([name, value]) => aside(quoted(name), ": ", quoted(value)));

export const canResend = ({ cause }: RecipientStatus): boolean => cause === "rejected" || cause === "expired";
export const isOpen = (recipient: RecipientStatus): boolean => recipient.status === "pending" || canResend(recipient);

function toneOf(recipient: RecipientStatus): Tone {
  if (recipient.status === "pass") return "good";
  if (recipient.status === "fail") return canResend(recipient) ? "bad" : "off";
  return recipient.stage === "held" ? "hold" : "wait";
}

/** What became of a message at one recipient, and why. */
export function verdict(recipient: RecipientStatus, { refusal, holders }: ShownStatus): Content {
  if (refusal !== undefined) return [badge("bad", "Refused"), h("div", { class: "reason" }, quoted(refusal))];
  const { status, stage, cause, reason, note, progress, heldBy } = recipient;
  const why = status === "pass" ? note : heldBy ? heldBehind(heldBy, holders[heldBy]) : reason;
  const share = progress && Math.min(1, progress.sentBytes / Math.max(progress.totalBytes, 1));
  return [
    badge(toneOf(recipient), status === "pass" ? "Passed" : capital(cause ?? stage ?? status)),
    progress && [
      h("progress", { value: share, "aria-label": "Sent" }),
      aside(`${Math.floor(100 * share!)}%, about ${span(progress.remainingMs)} left`),
    ],
    !!why && h("div", { class: status === "fail" ? "reason" : "aside" }, quoted(why)),
  ];
}
