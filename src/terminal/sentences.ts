import type { Progress, RecipientStatus, Status } from "../../protocol/api/types.js";
import { span } from "../../protocol/api/units.js";
import { day } from "./units.js";

/** What people call a message: its subject if it has one. For an event that is its type. */
export function title({ id, subject, source, sentAt }: Status): string {
  if (source !== undefined) return `Event "${subject ?? id}" of ${day(sentAt)} from ${source}`;
  return `${subject ? `"${subject}"` : `Message ${id}`} of ${day(sentAt)}`;
}

export function sentence(status: Status, recipient: RecipientStatus): string {
  return `${title(status)} ${predicate(recipient)}`;
}

export const sentences = (status: Status): string[] => status.recipients.map((each) => sentence(status, each));

/** The rest of a sentence about a message, for one recipient. */
export function predicate(recipient: RecipientStatus): string {
  const detail = recipient.status === "pass" ? recipient.note : ownReason(recipient);
  const text = detail ? `${outcome(recipient)}: ${detail}` : outcome(recipient);
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

export const share = ({ sentBytes, totalBytes }: Progress): number =>
  totalBytes > 0 ? Math.min(1, sentBytes / totalBytes) : 0;

export const progressText = (progress: Progress): string =>
  `${Math.floor(100 * share(progress))}%, about ${span(progress.remainingMs)} left`;

const ownReason = ({ reason, via }: RecipientStatus): string | undefined => (via === "courier" ? undefined : reason);

function outcome({ name, status, stage, cause, heldBy, via, progress }: RecipientStatus): string {
  if (status === "pass") return `was passed by ${name}`;
  if (cause === "rejected") return `was rejected by ${name}`;
  if (cause === "expired") return `expired before ${name} passed it`;
  if (cause === "cancelled") return `was cancelled for ${name}`;
  if (cause === "removed") return `failed because ${name} was removed from the net`;
  if (stage === "sending") return `is being sent to ${name}${progress ? ` (${progressText(progress)})` : ""}`;
  if (stage === "relayed")
    return `is with ${via === "courier" ? "a courier" : (via ?? "a relay")} on its way to ${name}`;
  if (stage === "delivered") return `has reached ${name}`;
  if (stage === "held") return `is held for ${name} until ${heldBy ?? "an earlier message"} is resent or cancelled`;
  return `is queued for ${name}`;
}
