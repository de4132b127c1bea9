import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { Page } from "../../../protocol/api/types.js";
import { Channel, closedError, type Endpoint } from "./channel.js";
import { Consumer } from "./consumer.js";
import type { FeedOwner } from "./feed.js";
import { Host } from "./host.js";
import { Follower, listJournal, readJournal } from "./journal.js";
import { SocketListener } from "./listener.js";
import { readPicture } from "./picture.js";
import { Receiver } from "./receiver.js";
import { firstReply, Requests } from "./requests.js";
import { Settlements } from "./settlements.js";
import type {
  Client,
  ConnectOptions,
  Delivered,
  FollowJournalOptions,
  JournalQuery,
  RequestParams,
  StationAnswer,
  Subscription,
} from "./types.js";
import { Watcher } from "./watcher.js";

/** Each method is declared and described in `Client`. */
export function createClient(
  endpoint: Endpoint,
  socket: Socket,
  { onDisconnect, onReconnect }: ConnectOptions,
): Client {
  let wasLost = false;
  const main = new Channel(endpoint, {
    subscribes: false,
    opened: () => wasLost && onReconnect?.(),
    lost: () => {
      wasLost = true;
      onDisconnect?.();
    },
  });
  main.open(socket);
  const feeds = new Set<Subscription<unknown>>();
  const settlements = new Settlements(endpoint);
  const requests = new Requests(endpoint);
  const keyPrefix = randomBytes(12).toString("base64url");
  let keyCount = 0;
  let closing: Promise<void> | undefined;

  /** Keys are padded, so that a client's keys sort in the order sent and land side by side in the store. */
  const nextKey = (): string => keyPrefix + (keyCount++).toString(36).padStart(8, "0");

  function ownerIfOpen(): FeedOwner {
    if (closing) throw closedError();
    return { endpoint, main, feeds };
  }

  function ask(params: RequestParams, signal: AbortSignal | undefined, wantsAll: boolean): Promise<StationAnswer[]> {
    if (closing) return Promise.reject(closedError());
    return requests.ask({ ...params, key: params.key ?? nextKey(), signal: signal ?? params.signal }, wantsAll);
  }

  const handedOver = (id: string): Delivered | undefined =>
    [...feeds].map((feed) => (feed instanceof Receiver ? (feed.holding(id) as Delivered) : undefined)).find(Boolean);

  async function closeAll(): Promise<void> {
    settlements.close();
    await Promise.all([requests, ...feeds].map((feed) => feed.close()));
    for (const call of await main.close()) call.callbacks.reject(closedError());
  }

  return {
    send: (params) => main.call("send", Object.assign({}, params, { key: params.key ?? nextKey() })),
    request: async (params, options) => firstReply(await ask(params, options?.signal, false)),
    requestAll: (params, options) => ask(params, options?.signal, true),
    status: (id) => main.call("status", { id }),
    settled: (id, options) => (closing ? Promise.reject(closedError()) : settlements.wait(id, options?.signal)),
    outbox: (query = {}) => main.call("outbox", query),
    inbox: (query = {}) => main.call("inbox", query),
    listOutbox: (query = {}) => throughPages(query.after, (after) => main.call("outbox", { ...query, after })),
    listInbox: (query = {}) => throughPages(query.after, (after) => main.call("inbox", { ...query, after })),
    watch: (options = {}) => new Watcher(ownerIfOpen(), options),
    journal: ((query: JournalQuery | FollowJournalOptions = {}) =>
      "follow" in query && query.follow
        ? new Follower(ownerIfOpen(), query)
        : readJournal(main, query)) as Client["journal"],
    listJournal: (query = {}) => listJournal(main, query),
    resend: (id, options) => main.call("resend", { id, ...options }),
    cancel: (id, options) => main.call("cancel", { id, ...options }),
    replay: (params) => main.call("replay", params),
    forget: (params) => main.call("forget", params),
    retained: async (id) => {
      const { format, bodyBase64 } = await main.call("retained", { id });
      return { format, bytes: Buffer.from(bodyBase64, "base64") };
    },
    discard: (what) => main.call("discard", typeof what === "string" ? { id: what } : what),
    approve: (what) => main.call("approve", typeof what === "string" ? { id: what } : what),
    consume: (topic, options) => new Consumer(ownerIfOpen(), { ...options, topic }),
    async pass(id, note) {
      await (handedOver(id)?.pass(note) ?? main.call("pass", { id, note }));
    },
    async fail(id, reason) {
      await (handedOver(id)?.fail(reason) ?? main.call("fail", { id, reason }));
    },
    emit(params) {
      const key = params.key ?? (params.to === undefined ? undefined : nextKey());
      return main.call("emit", Object.assign({}, params, { key }));
    },
    picture: (query = {}) => readPicture(main, query),
    listPicture: (query = {}) =>
      throughPages(query.after, async (after) => {
        const { values, next } = await readPicture(main, { ...query, after });
        return { messages: values, next };
      }),
    async retract({ source, replaces }) {
      await main.call("retract", { source, replaces });
    },
    listen: (name, options) => new SocketListener(ownerIfOpen(), { ...options, name }),
    host: (prefix, options) => new Host(ownerIfOpen(), { ...options, prefix }),
    locate: (listener) => main.call("locate", { listener }),
    info: () => main.call("info", {}),
    ping: (to, options) => main.call("ping", { to, ...options }),
    emcon: (params) => main.call("emcon", params),
    reload: () => main.call("reload", {}),
    monitor: (params) => main.call("monitor", params),
    testLink: (params) => main.call("testLink", params),
    profiles: () => main.call("profiles", {}),
    linkSettings: (link) => main.call("linkSettings", { link }),
    checkLink: (change) => main.call("checkLink", change),
    saveLink: (change) => main.call("saveLink", change),
    removeLink: (link) => main.call("removeLink", { link }),
    serialPorts: () => main.call("serialPorts", {}),
    async deadline(withinMs) {
      await main.call("deadline", { withinMs });
    },
    roster: () => main.call("roster", {}),
    apply: (update) => main.call("apply", { update }),
    away: (forMs) => main.call("away", { forMs }),
    export: (query = {}) => main.call("export", query),
    import: (records) => main.call("import", { records }),
    async zeroize() {
      await main.call("zeroize", {});
    },
    close: () => (closing ??= closeAll()),
  };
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
