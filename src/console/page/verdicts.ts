import type { Precedence, RecipientStatus, Status } from "../../client/index.js";
import { h, type Content } from "./dom.js";
import { capital } from "./format.js";
import { aside, badge, quoted, type Tone } from "./parts.js";
import { span } from "./units.js";

export const titleOf = ({ id, subject }: Pick<Status, "id" | "subject">): string => subject || `Message ${id}`;

export const precedenceMark = (precedence: Precedence): Content =>
  precedence !== "routine" && h("span", { class: "precedence" }, precedence);

export const canResend = ({ cause }: RecipientStatus): boolean => cause === "rejected" || cause === "expired";
export const isOpen = (recipient: RecipientStatus): boolean => recipient.status === "pending" || canResend(recipient);

function toneOf(recipient: RecipientStatus): Tone {
  if (recipient.status === "pass") return "good";
  if (recipient.status === "fail") return canResend(recipient) ? "bad" : "off";
  return recipient.stage === "held" ? "hold" : "wait";
}

/** What became of a message at one recipient, and why. */
export function verdict(recipient: RecipientStatus): Content {
  const { status, stage, cause, reason, note, progress } = recipient;
  const why = status === "pass" ? note : reason;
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
