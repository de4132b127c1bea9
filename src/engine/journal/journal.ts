import type { EntryHead } from "../../../protocol/api/journal-types.js";
import type { Topic } from "../../../protocol/topic.js";
import type { Action, Connections, Context, Handlers, Module } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Storage } from "../storage/index.js";
import { parseId, shownTopic, type MessageId } from "../streams/index.js";
import type { Content } from "./book.js";
import { Books } from "./books.js";
import { OperatorCalls } from "./operators.js";
import { Readers } from "./readers.js";
import { JOURNAL_TABLES, type Traits } from "./tables.js";

interface JournalNeeds {
  context: Context;
  storage: Storage;
  connections: Connections;
  directory: Directory;
  parcelBytes: () => number;
}

/** The message that an entry is about. */
export interface Traffic extends Pick<Traits, "isIncoming" | "stations" | "precedence" | "owner" | "application"> {
  id: MessageId;
  topic: Topic;
}

export type Verdict = Pick<EntryHead, "cause"> & { status: "pass" | "fail"; text?: string };

/** The record of what was sent, received, decided and ordered. An entry shares a transaction with what it records. */
export class Journal implements Module {
  readonly methods = {
    journal: (params, caller) => this.readers.page(params, caller),
  } satisfies Partial<Handlers>;
  readonly books: Books;
  readonly calls: OperatorCalls;
  private readonly readers: Readers;

  constructor(private readonly needs: JournalNeeds) {
    const { context, storage, connections, directory, parcelBytes } = needs;
    this.books = new Books(context, storage, parcelBytes);
    this.calls = new OperatorCalls(context.timers);
    this.readers = new Readers(context, connections, directory, this.books);
  }

  /** Whether a message of that size is recorded with its body. */
  keepsBodyOf(size: number): boolean {
    return this.books.keepsBodyOf(size);
  }

  /** Records a message that was sent or received. */
  addMessage(traffic: Traffic, content: Content, stream?: string): void {
    const { subject, headers, replyTo, again } = content.fields!;
    if ((subject ?? headers ?? replyTo ?? again) === undefined) content.fields = undefined;
    this.add(traffic.isIncoming ? "received" : "sent", traffic, content, stream, undefined);
  }

  addVerdict(traffic: Traffic, { status, cause, text }: Verdict): void {
    const fields = status === "fail" ? { cause, reason: text } : text === undefined ? undefined : { note: text };
    this.add("verdict", traffic, { fields }, undefined, status);
  }

  addAction({ id, topic, source, application, wallMs, ...fields }: Action): void {
    const { station: idStation, run: idRun, number: idNumber } = (id === undefined ? undefined : parseId(id)) ?? {};
    const scope = { kind: "operator", isIncoming: false, topic, source, owner: application } as const;
    this.books.add({ ...scope, application, stations: [], idStation, idRun }, { idNumber, fields }, wallMs);
  }

  /** Records what was done to the store while no engine ran. */
  addStoredActions(): void {
    const table = this.needs.storage.open(JOURNAL_TABLES.journalActions);
    for (const [key, action] of table.entries()) {
      if (action.details?.journalDamaged) this.books.losses.addUnknown(this.books.last);
      this.addAction(action);
      table.delete(key);
    }
  }

  closed(connection: number): void {
    this.readers.closed(connection);
  }

  /** Followers are told before anything is evicted, so those that keep up miss nothing even in a full store. */
  finish(): void {
    for (const action of this.calls.takeActions(this.needs.context.outputs.pending)) this.addAction(action);
    this.books.save();
    this.readers.notify();
    this.books.trim();
  }

  private add(
    kind: Traits["kind"],
    { id, topic, isIncoming, stations, precedence, owner, application }: Traffic,
    content: Content,
    stream: string | undefined,
    status: Traits["status"],
  ): void {
    if (topic.kind === "gateway") return;
    content.idNumber = id.number;
    const source = topic.kind === "event" ? topic.source : undefined;
    const { station: idStation, run: idRun } = id;
    this.books.add(
      {
        kind,
        isIncoming,
        topic: shownTopic(topic),
        source,
        owner,
        stations,
        idStation,
        idRun,
        precedence,
        status,
        application,
        stream,
        last: 0,
      },
      content,
    );
  }
}
