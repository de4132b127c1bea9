import type { EntryHead, EntryKind, EntryPage } from "../../../protocol/api/journal-types.js";
import type { LinkChange, LinkCheck, LinkTest, Monitored } from "../../../protocol/api/link-types.js";
import type { Reloaded, WrittenLink } from "../../../protocol/api/link-types.js";
import type {
  Body,
  EventHead,
  MessageHeaders,
  InboxEntry,
  Info,
  MessageHead,
  Outcome,
  Page,
} from "../../../protocol/api/types.js";
import type { Announced, Exported, Located, Profiles, SerialPorts } from "../../../protocol/api/results.js";
import type { RosterApplied, RoundTrip, Silence } from "../../../protocol/api/results.js";
import type { Imported, RosterStatus } from "../../../protocol/api/types.js";
import type { Precedence, Status, ValueHead } from "../../../protocol/api/types.js";
import type { WilcoError } from "./errors.js";

export interface ConnectOptions {
  /** The station's home. Else `WILCO_HOME`, else /var/lib/wilco. */
  home?: string;
  /** Act as this application of wilco.yaml, on its own socket. Else `WILCO_APPLICATION`. */
  application?: string;
  /** The socket itself, in place of `home` and `application`. Without any of the three, `WILCO_SOCKET`. */
  socket?: string;
  /** Another name for `socket`. */
  path?: string;
  /** Use the home's admin.sock, which the methods that change the station need. */
  admin?: boolean;
  /** How long to keep trying after the gateway goes away, before failing with `no_gateway`. For ever by default. */
  reconnectForMs?: number;
  onDisconnect?: () => void;
  onReconnect?: () => void;
}

export type JsonValue = null | boolean | number | bigint | string | JsonValue[] | { [name: string]: JsonValue };

/** Stations, groups or `all`. */
export type Recipients = string | readonly string[];

export interface SendParams {
  to: Recipients;
  topic: string;
  /** A Uint8Array, a JsonText, or any value that JSON.stringify takes, with bigints allowed. */
  body: unknown;
  subject?: string;
  /** Up to 32 names with strings as values, 2,048 bytes in all. */
  headers?: MessageHeaders;
  /** The id of a message that came here, which this one answers. */
  replyTo?: string;
  precedence?: Precedence;
  ordered?: boolean;
  ttlMs?: number;
  holdOnExpiry?: boolean;
  /** Without one the client makes its own, which covers a restart of the gateway but not of this program. */
  key?: string;
  /** Refuse it unless the message with this key was accepted on the topic. It keeps pipelined sends in order. */
  afterKey?: string;
  retain?: boolean;
}

/** A request is unordered, and lives for 10 minutes, unless `ordered` and `ttlMs` say otherwise. */
export interface RequestParams extends Omit<SendParams, "holdOnExpiry" | "retain"> {
  /** Aborting it cancels the request, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** What one station made of a request. */
export type StationAnswer = { station: string } & (
  { reply: Message; error?: undefined } | { reply?: undefined; error: WilcoError }
);

/** A reply has its message's precedence unless it is given another. */
export interface ReplyOptions extends Omit<SendParams, "to" | "topic" | "replyTo" | "body"> {
  /** Goes with the pass. */
  note?: string;
}

export interface InboxQuery {
  topic?: string;
  /** Part of a topic's name, in any letter case. */
  topicContains?: string;
  after?: string;
  limit?: number;
}

export interface OutboxQuery extends InboxQuery {
  status?: Outcome;
  to?: string | string[];
  newestFirst?: boolean;
}

/** What messages and events have in common. */
export interface Delivered {
  readonly body: JsonValue | Uint8Array;
  readonly format: Body["format"];
  /** The body as it was sent: its bytes, its text in UTF-8, or its JSON as written, on one line. */
  readonly bytes: Uint8Array;
  /** Aborts when the sender withdraws the message, or a `fail` in front of it takes it back. */
  readonly signal: AbortSignal;
  /** Resolves once the verdict is on disk. */
  pass(note?: string): Promise<void>;
  fail(reason: string): Promise<void>;
}

export interface Message extends Readonly<MessageHead>, Delivered {
  /** Answers the sender on this topic and passes this message, both or neither. A lone object with `body` is read as `send` reads it. */
  reply(params: ReplyOptions & { body: unknown }): Promise<{ id: string }>;
  reply(body: unknown, options?: ReplyOptions): Promise<{ id: string }>;
}

/** A unicast event needs a verdict. On a multicast one, `pass` and `fail` do nothing and `signal` never aborts. */
export interface WilcoEvent extends Readonly<EventHead>, Delivered {}

export interface EmitParams {
  source: string;
  type: string;
  /** As for `send`, up to 64 KiB. */
  body: unknown;
  /** A listener, which makes the event unicast. */
  to?: string;
  /** Multicast: every station by default, and only this one if empty. */
  stations?: Recipients;
  precedence?: Precedence;
  ordered?: boolean;
  ttlMs?: number;
  /** Without one the client makes its own for a unicast event, as for `send`. */
  key?: string;
  /** Multicast: it becomes this source's current value for this key, until `ttlMs` (an hour by default) ends. */
  replaces?: string;
  /** With `replaces`: sign this value, whatever its turn. Other events are always signed. */
  signed?: boolean;
}

export interface CurrentValue extends Readonly<ValueHead>, Pick<Delivered, "body" | "format" | "bytes"> {}

/** With neither `types` nor `sources` it gives every value. With both, a value need match only one. */
export interface PictureQuery {
  types?: readonly string[];
  sources?: readonly string[];
  after?: string;
  limit?: number;
}

export interface PicturePage {
  values: CurrentValue[];
  next?: string;
}

export interface ListenOptions {
  types?: readonly string[];
  sources?: readonly string[];
  /** Sources, or `*`. It makes the name net-wide, and the name then outlives the connection. */
  unicastFrom?: readonly string[];
  /** Takes the name from another connection, or from another station if this one is an earlier station or a standby. */
  takeover?: boolean;
  /** The stations, groups or `all` that may take it over. If left out, it keeps those that it has. */
  standby?: string | readonly string[];
  /** Tells this listener from earlier and later ones of its name, which never get its events. From 1 to 2^32 - 1. */
  instance?: number;
  /** Begin with the current values that match, and do so again after each reconnection. */
  current?: boolean;
  /** Called each time that the gateway has accepted the listener again, as after a restart. */
  onReconnect?: () => void;
  window?: number;
  /** Aborting it ends the `for await`. */
  signal?: AbortSignal;
}

export interface Listener extends Subscription<WilcoEvent> {
  /** What it carried here, if anything. Valid once `ready`. */
  readonly state: JsonValue | undefined;
  /** Where it is going or has gone, by a `migrate` of this program or of an earlier one. */
  readonly movingTo: string | undefined;
  /** Resolves, and ends the `for await`, once it has moved. Events in hand need their verdicts first: keep reading. */
  migrate(to: string, state?: unknown): Promise<void>;
  /** Replaces its `standby`. */
  setStandby(standby: string | readonly string[]): Promise<void>;
  /** Frees the name across the net, and ends the `for await`. */
  unlisten(): Promise<void>;
}

/** A listener that has moved here and waits for a program to `listen` as it. */
export interface Arrival {
  listener: string;
  from: string;
}

export interface SubscribeOptions {
  /** Aborting it ends the `for await`. */
  signal?: AbortSignal;
  /** A station lost its state. */
  onReset?: (station: string) => void;
}

export interface ConsumeOptions extends SubscribeOptions {
  window?: number;
}

export interface WatchOptions extends SubscribeOptions {
  topic?: string;
  after?: string;
}

export interface JournalEntry extends EntryHead, Partial<Pick<Delivered, "body" | "format">> {
  /** The body exactly as it was sent. */
  bodyBytes?: Uint8Array;
}

export type JournalPage = EntryPage<JournalEntry>;

export interface JournalFilter {
  topic?: string;
  /** The station at the other end, or a group. */
  station?: string;
  kind?: EntryKind;
  id?: string;
  /** A cursor, or "now". Without it, reading starts at the oldest entry. */
  after?: string;
}

export interface JournalQuery extends JournalFilter {
  limit?: number;
  newestFirst?: boolean;
}

export interface FollowJournalOptions extends JournalFilter, Pick<SubscribeOptions, "signal"> {
  follow: true;
}

export interface Subscription<T> extends AsyncIterable<T> {
  /** Resolves once the gateway has accepted it. */
  readonly ready: Promise<void>;
  /** Leaving a `for await` does this too. */
  close(): Promise<void>;
}

export type StatusChange = Status & { cursor: string };

export interface Client {
  send(params: SendParams): Promise<{ id: string }>;
  /** Sends a message, and gives the first reply to it. Rejects once no station can reply any more. */
  request(params: RequestParams, options?: { signal?: AbortSignal }): Promise<Message>;
  /** Waits until every station has replied, refused or run out of time. The answers are in the order that they came. */
  requestAll(params: RequestParams, options?: { signal?: AbortSignal }): Promise<StationAnswer[]>;
  status(id: string): Promise<Status>;
  /** Waits until no recipient is pending. */
  settled(id: string, options?: { signal?: AbortSignal }): Promise<Status>;
  outbox(query?: OutboxQuery): Promise<Page<Status>>;
  inbox(query?: InboxQuery): Promise<Page<InboxEntry>>;
  /** Goes through every page; `limit` is the size of each. */
  listOutbox(query?: OutboxQuery): AsyncIterable<Status>;
  listInbox(query?: InboxQuery): AsyncIterable<InboxEntry>;
  watch(options?: WatchOptions): Subscription<StatusChange>;
  /** With `follow`: what the journal has, and then each new entry. Otherwise one page. */
  journal(options: FollowJournalOptions): Subscription<JournalEntry>;
  journal(query?: JournalQuery): Promise<JournalPage>;
  listJournal(query?: JournalQuery): AsyncIterable<JournalEntry>;
  resend(id: string, options?: { to?: Recipients; body?: unknown }): Promise<Status>;
  cancel(id: string, options?: { to?: Recipients }): Promise<Status>;
  replay(params: { topic: string; to: Recipients; anyRecipient?: boolean }): Promise<{ count: number }>;
  forget(params: { topic: string; before?: string }): Promise<{ count: number }>;
  /** The latest body of a message that this station retains. */
  retained(id: string): Promise<Pick<Message, "format" | "bytes">>;
  consume(topic: string, options?: ConsumeOptions): Subscription<Message>;
  pass(id: string, note?: string): Promise<void>;
  fail(id: string, reason: string): Promise<void>;
  /** Each needs `admin`, and takes a message's id, or a station for all of its messages that need approval. */
  discard(what: string | { from: string | string[] }): Promise<{ count: number }>;
  approve(what: string | { from: string | string[] }): Promise<{ count: number }>;
  emit(params: EmitParams): Promise<{ id: string }>;
  /** One page of the current values that this station holds. */
  picture(query?: PictureQuery): Promise<PicturePage>;
  /** Goes through every page; `limit` is the size of each. */
  listPicture(query?: PictureQuery): AsyncIterable<CurrentValue>;
  /** Removes one of this station's current values, here and across the net. */
  retract(params: { source: string; replaces: string }): Promise<void>;
  listen(listener: string, options?: ListenOptions): Listener;
  /** The listeners whose names start with `prefix`, as they arrive here. */
  host(prefix: string, options?: { signal?: AbortSignal }): Subscription<Arrival>;
  locate(listener: string): Promise<Located>;
  info(): Promise<Info>;
  ping(to: string, options?: { timeoutMs?: number }): Promise<RoundTrip>;
  emcon(params: { on: boolean; link?: string; announce?: boolean }): Promise<Silence>;
  /** Applies a changed wilco.yaml. Needs `admin`. */
  reload(): Promise<Reloaded>;
  /** The headers of a link's latest frames. Needs `admin`. */
  monitor(params: { link: string; after?: string }): Promise<Monitored>;
  /** Sends test frames to a neighbour. Needs `admin`. */
  testLink(params: { link: string; to?: string; forMs?: number }): Promise<LinkTest>;
  /** The profiles that have a name, with their settings. Needs `admin`. */
  profiles(): Promise<Profiles>;
  /** A link as wilco.yaml gives it. Needs `admin`. */
  linkSettings(link: string): Promise<WrittenLink>;
  /** What is wrong with a change, if anything. It saves nothing. Needs `admin`. */
  checkLink(change: LinkChange): Promise<LinkCheck>;
  /** Writes the link to wilco.yaml, and reloads that. Needs `admin`. */
  saveLink(change: LinkChange): Promise<Reloaded>;
  /** Takes the link out of wilco.yaml, and reloads that. Needs `admin`. */
  removeLink(link: string): Promise<Reloaded>;
  /** The serial ports that the gateway's box has now. Needs `admin`. */
  serialPorts(): Promise<SerialPorts>;
  /** After this long, calls get `too_late`. It ends with the connection, so give `reconnectForMs: 0`. Needs `admin`. */
  deadline(withinMs: number): Promise<void>;
  /** Who has which version of the roster. */
  roster(): Promise<RosterStatus>;
  /** Takes the text of an update file. Needs `admin`. */
  apply(update: string): Promise<RosterApplied>;
  /** 0 ends an absence. Needs `admin`. */
  away(forMs: number): Promise<Announced>;
  /** One page of records for a courier. Needs `admin`. */
  export(query?: { to?: Recipients; after?: string }): Promise<Exported>;
  /** Records from `export`, up to 1 MiB of them at once. Needs `admin`. */
  import(records: readonly string[]): Promise<Imported>;
  /** Destroys the station's keys and store, and the gateway exits. Needs `admin`. */
  zeroize(): Promise<void>;
  /** Ends every subscription and gives calls on their way a moment to be answered. The rest fail with `closed`. */
  close(): Promise<void>;
}
