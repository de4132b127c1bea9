import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { LinkChange } from "../../../protocol/api/link-types.js";
import type { Results } from "../../../protocol/api/methods.js";
import type { InboxEntry, Info, Page, Status } from "../../../protocol/api/types.js";
import { Channel, closedError, type Endpoint } from "./channel.js";
import { Consumer } from "./consumer.js";
import { Host } from "./host.js";
import { SocketListener } from "./listener.js";
import { Settlements } from "./settlements.js";
import type { Client, ConnectOptions, ConsumeOptions, InboxQuery, Message, OutboxQuery } from "./types.js";
import type { Recipients, SendParams, StatusChange, Subscription, WatchOptions } from "./types.js";
import type { Arrival, Delivered, EmitParams, Listener, ListenOptions } from "./types.js";
import { Watcher } from "./watcher.js";

export class SocketClient implements Client {
  private readonly main: Channel;
  private readonly settlements: Settlements;
  private readonly consumers = new Set<Consumer | SocketListener>();
  private readonly watchers = new Set<Watcher | Host>();
  private readonly keyPrefix = randomBytes(12).toString("base64url");
  private keyCount = 0;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    socket: Socket,
    { onDisconnect, onReconnect }: ConnectOptions,
  ) {
    let wasLost = false;
    this.main = new Channel(endpoint, {
      subscribes: false,
      opened: () => wasLost && onReconnect?.(),
      lost: () => {
        wasLost = true;
        onDisconnect?.();
      },
    });
    this.main.open(socket);
    this.settlements = new Settlements(endpoint);
  }

  send(params: SendParams): Promise<{ id: string }> {
    const key = params.key ?? this.nextKey();
    return this.main.call("send", Object.assign({}, params, { key }));
  }

  status(id: string): Promise<Status> {
    return this.main.call("status", { id });
  }

  settled(id: string, { signal }: { signal?: AbortSignal } = {}): Promise<Status> {
    return this.closing ? Promise.reject(closedError()) : this.settlements.wait(id, signal);
  }

  outbox(query: OutboxQuery = {}): Promise<Page<Status>> {
    return this.main.call("outbox", query);
  }

  inbox(query: InboxQuery = {}): Promise<Page<InboxEntry>> {
    return this.main.call("inbox", query);
  }

  listOutbox(query: OutboxQuery = {}): AsyncIterable<Status> {
    return throughPages(query.after, (after) => this.outbox({ ...query, after }));
  }

  listInbox(query: InboxQuery = {}): AsyncIterable<InboxEntry> {
    return throughPages(query.after, (after) => this.inbox({ ...query, after }));
  }

  watch(options: WatchOptions = {}): Subscription<StatusChange> {
    if (this.closing) throw closedError();
    const watcher: Watcher = new Watcher(this.endpoint, options, () => this.watchers.delete(watcher));
    this.watchers.add(watcher);
    return watcher.feed;
  }

  resend(id: string, options: { to?: Recipients; body?: unknown } = {}): Promise<Status> {
    return this.main.call("resend", { id, ...options });
  }

  cancel(id: string, options: { to?: Recipients } = {}): Promise<Status> {
    return this.main.call("cancel", { id, ...options });
  }

  replay(params: { topic: string; to: Recipients; anyRecipient?: boolean }): Promise<{ count: number }> {
    return this.main.call("replay", params);
  }

  forget(params: { topic: string; before?: string }): Promise<{ count: number }> {
    return this.main.call("forget", params);
  }

  discard(what: string | { from: string }): Promise<{ count: number }> {
    return this.main.call("discard", typeof what === "string" ? { id: what } : what);
  }

  approve(what: string | { from: string }): Promise<{ count: number }> {
    return this.main.call("approve", typeof what === "string" ? { id: what } : what);
  }

  consume(topic: string, options: ConsumeOptions = {}): Subscription<Message> {
    if (this.closing) throw closedError();
    const consumer: Consumer = new Consumer(this.endpoint, this.main, topic, options, () =>
      this.consumers.delete(consumer),
    );
    this.consumers.add(consumer);
    return consumer.feed;
  }

  async pass(id: string, note?: string): Promise<void> {
    await (this.holding(id)?.pass(note) ?? this.main.call("pass", { id, note }));
  }

  async fail(id: string, reason: string): Promise<void> {
    await (this.holding(id)?.fail(reason) ?? this.main.call("fail", { id, reason }));
  }

  emit(params: EmitParams): Promise<{ id: string }> {
    const key = params.key ?? (params.to === undefined ? undefined : this.nextKey());
    return this.main.call("emit", Object.assign({}, params, { key }));
  }

  listen(name: string, options: ListenOptions = {}): Listener {
    if (this.closing) throw closedError();
    const listener: SocketListener = new SocketListener(this.endpoint, this.main, name, options, () =>
      this.consumers.delete(listener),
    );
    this.consumers.add(listener);
    return listener;
  }

  host(prefix: string, { signal }: { signal?: AbortSignal } = {}): Subscription<Arrival> {
    if (this.closing) throw closedError();
    const host: Host = new Host(this.endpoint, prefix, signal, () => this.watchers.delete(host));
    this.watchers.add(host);
    return host.feed;
  }

  locate(listener: string): Promise<Results["locate"]> {
    return this.main.call("locate", { listener });
  }

  info(): Promise<Info> {
    return this.main.call("info", {});
  }

  ping(to: string, options: { timeoutMs?: number } = {}): Promise<Results["ping"]> {
    return this.main.call("ping", { to, ...options });
  }

  emcon(params: { on: boolean; link?: string; announce?: boolean }): Promise<Results["emcon"]> {
    return this.main.call("emcon", params);
  }

  reload(): Promise<Results["reload"]> {
    return this.main.call("reload", {});
  }

  monitor(params: { link: string; after?: string }): Promise<Results["monitor"]> {
    return this.main.call("monitor", params);
  }

  testLink(params: { link: string; to?: string; forMs?: number }): Promise<Results["testLink"]> {
    return this.main.call("testLink", params);
  }

  profiles(): Promise<Results["profiles"]> {
    return this.main.call("profiles", {});
  }

  linkSettings(link: string): Promise<Results["linkSettings"]> {
    return this.main.call("linkSettings", { link });
  }

  checkLink(change: LinkChange): Promise<Results["checkLink"]> {
    return this.main.call("checkLink", change);
  }

  saveLink(change: LinkChange): Promise<Results["saveLink"]> {
    return this.main.call("saveLink", change);
  }

  roster(): Promise<Results["roster"]> {
    return this.main.call("roster", {});
  }

  apply(update: string): Promise<Results["apply"]> {
    return this.main.call("apply", { update });
  }

  away(forMs: number): Promise<Results["away"]> {
    return this.main.call("away", { forMs });
  }

  export(query: { to?: Recipients; after?: string } = {}): Promise<Results["export"]> {
    return this.main.call("export", query);
  }

  import(records: readonly string[]): Promise<Results["import"]> {
    return this.main.call("import", { records });
  }

  async zeroize(): Promise<void> {
    await this.main.call("zeroize", {});
  }

  close(): Promise<void> {
    return (this.closing ??= this.closeAll());
  }

  /** Padded, so that a client's keys sort in the order sent and land side by side in the store. */
  private nextKey(): string {
    return this.keyPrefix + (this.keyCount++).toString(36).padStart(8, "0");
  }

  private holding(id: string): Delivered | undefined {
    return [...this.consumers].map((consumer) => consumer.holding(id)).find((message) => message !== undefined);
  }

  private async closeAll(): Promise<void> {
    this.settlements.close();
    await Promise.all([...this.consumers, ...this.watchers].map(({ feed }) => feed.close()));
    for (const call of await this.main.close()) call.callbacks.reject(closedError());
  }
}

async function* throughPages<T>(
  after: string | undefined,
  readPage: (after: string | undefined) => Promise<Page<T>>,
): AsyncIterable<T> {
  do {
    const page = await readPage(after);
    yield* page.messages;
    after = page.next;
  } while (after !== undefined);
}
