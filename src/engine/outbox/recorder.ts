import type { EntryHead } from "../../../protocol/api/journal-types.js";
import type { Body } from "../../../protocol/api/types.js";
import type { Journal, Traffic } from "../journal/index.js";
import { fixedStation } from "../streams/index.js";
import { versionFor, type RecipientState, type SentMessage } from "./message.js";

/** Writes the sender's entries in the journal. */
export class Recorder {
  constructor(
    private readonly journal: Journal,
    private readonly self: number,
  ) {}

  /** A body that goes again is recorded only if its message holds it, since one step can replay hundreds. */
  sent(
    message: SentMessage,
    recipients: RecipientState[],
    newBody: Body | undefined,
    again?: EntryHead["again"],
  ): void {
    const { subject, headers, replyTo } = message;
    const { format, size, bytes } = versionFor(message, recipients[0]!);
    const body = { format, size, bytes: this.journal.keepsBodyOf(size) ? (newBody?.bytes ?? bytes) : undefined };
    this.journal.addMessage(this.traffic(message, recipients), { fields: { subject, headers, replyTo, again }, body });
  }

  /** Records the outcome that a recipient has just been given. */
  verdict(message: SentMessage, recipient: RecipientState): void {
    const { status, cause, text } = recipient;
    this.journal.addVerdict(this.traffic(message, [recipient]), { status: status as "pass" | "fail", cause, text });
  }

  private traffic({ run, number, topic, precedence, application }: SentMessage, recipients: RecipientState[]): Traffic {
    const stations = topic.kind === "event" ? [] : recipients.map(({ to }) => fixedStation(to)!);
    const id = { station: this.self, run, number };
    return { id, topic, isIncoming: false, stations, precedence, owner: application, application };
  }
}
