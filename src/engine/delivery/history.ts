import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import type { Directory } from "../net/directory.js";
import { parseId } from "./ids.js";
import type { Message, Row } from "./message.js";
import { ROW_BYTES, type Messages } from "./messages.js";
import { newRow, type Outbox } from "./outbox.js";
import type { Peers } from "./peers.js";

/** Retained messages: sending them to a station that lacks them, and letting them go. */
export class History {
  constructor(
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly outbox: Outbox,
    private readonly peers: Peers,
  ) {}

  /** All in one step, so that no live message comes between them. */
  replay({ topic, to }: Params["replay"]): number {
    const stations = this.directory.resolve(to);
    const work = this.messages.history(topic).flatMap((number) => {
      const message = this.messages.numbered(number);
      if (message.rows.every((row) => row.cause === "cancelled")) return [];
      const rows = new Map(message.rows.map((row) => [row.station, row]));
      const lacking = stations.filter((station) => this.lacks(rows.get(station)));
      return lacking.length > 0 ? [{ message, rows, lacking }] : [];
    });
    const count = work.reduce((sum, { lacking }) => sum + lacking.length, 0);
    if (work[0]) this.outbox.admit(count * ROW_BYTES, work[0].message);
    for (const { message, rows, lacking } of work) {
      for (const station of lacking) this.resend(message, rows.get(station) ?? newRow(station), !rows.has(station));
      this.messages.save(message, true);
    }
    return count;
  }

  forget({ topic, before }: Params["forget"]): number {
    const id = before === undefined ? undefined : parseId(before);
    if (before !== undefined && id?.station !== this.directory.self) {
      throw new Refusal("unknown_message", "`before` must be the id of a message that this station sent.");
    }
    const numbers = this.messages.history(topic).filter((number) => number < (id?.number ?? Infinity));
    for (const number of numbers) {
      const message = this.messages.numbered(number);
      this.messages.stopRetaining(message);
      this.messages.save(message, false);
    }
    return numbers.length;
  }

  private lacks(row: Row | undefined): boolean {
    if (!row) return true;
    if (row.slots.length > 0) return false;
    return row.status === "pass" ? (row.resets ?? 0) < this.peers.resets(row.station) : row.cause === "expired";
  }

  private resend(message: Message, row: Row, isNew: boolean): void {
    if (isNew) message.rows.push(row);
    if (row.status === "pass") row.seen = true;
    row.again = true;
    row.unanswered = isNew ? undefined : [row.revision];
    row.revision = message.versions.at(-1)!.revision;
    this.outbox.enqueue(message, row);
  }
}
