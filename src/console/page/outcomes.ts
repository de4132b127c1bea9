// What an order about a message came to. Each sentence is read from the status with which the gateway answered.
import type { Info, RecipientStatus, Status } from "../../client/index.js";
import { counted } from "./units.js";
import { isOpen } from "./verdicts.js";

const MAX_NAMED = 8;

export const listed = (names: string[]): string =>
  names.length > MAX_NAMED ? counted(names.length, "recipient") : names.join(", ");

/** `sentence` has WHO where the names go. Recipients with the same sentence share it. */
function told({ recipients, source }: Status, names: string[], sentence: (each: RecipientStatus) => string): string {
  const groups = new Map<string, string[]>();
  for (const recipient of recipients.filter(({ name }) => source !== undefined || names.includes(name))) {
    const text = sentence(recipient);
    groups.set(text, [...(groups.get(text) ?? []), recipient.name]);
  }
  return [...groups].map(([text, who]) => text.replace("WHO", () => listed(who))).join(" ");
}

export const afterCancel = (status: Status, names: string[]): string =>
  told(status, names, ({ status: outcome, cause, attempts }) => {
    if (outcome === "pass") return "Too late: it has passed at WHO.";
    if (cause !== "cancelled") return "It had already failed for good at WHO.";
    return attempts > 0 ? "Cancelled for WHO, but it may have arrived, and can still pass." : "Cancelled for WHO.";
  });

export const afterResend = (status: Status, names: string[], info: Info | undefined): string =>
  told(status, names, ({ name, status: outcome, stage, reason }) => {
    if (outcome === "pass") return "It has passed at WHO.";
    if (outcome === "fail") return "It cannot be sent to WHO any more.";
    const obstacle = stage === "held" ? "an earlier message failed" : name !== info?.name && obstacleAt(info);
    if (obstacle) return `Nothing can go to WHO yet, because ${obstacle}.`;
    return names.length === 1 && reason ? `Queued again for WHO: ${reason}.` : "Queued again for WHO.";
  });

function obstacleAt(info: Info | undefined): string | undefined {
  if (!info || info.links.some(({ up, emcon }) => up && !emcon)) return undefined;
  return info.links.some(({ emcon }) => emcon) ? "radio silence is ordered" : "no link is up";
}

/** A corrected body goes only to the recipients that are named. */
export function keepingOldBody({ recipients }: Status, names: string[]): string {
  const others = recipients.filter((each) => !names.includes(each.name) && (isOpen(each) || each.status === "pass"));
  return others.length > 0 ? `The body is not corrected for ${listed(others.map(({ name }) => name))}.` : "";
}
