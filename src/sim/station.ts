import type { Method } from "../../protocol/api/methods.js";
import type { Results } from "../../protocol/api/methods.js";
import type { RecipientStatus, Status } from "../../protocol/api/types.js";
import { Box } from "./box.js";
import { bodyOf, type Content, type Given } from "./calls.js";
import type { Connection } from "./connection.js";
import { Consumer, type ConsumerOptions } from "./consumer.js";
import { HOUR } from "./virtual-time.js";
import { Watcher, type WatcherOptions } from "./watcher.js";

/** For stories in which the topic does not matter. */
export const TOPIC = "orders";

/** A station, or the name of a station or group. */
export type Addressee = string | { name: string };
export type SendOptions = Partial<Omit<Given<"send">, "to" | "body">>;

const nameOf = (addressee: Addressee): string => (typeof addressee === "string" ? addressee : addressee.name);

/** A box with the verbs of the applications on it. Each `await` runs virtual time until it has its answer. */
export class Station extends Box {
  private shared: Connection | undefined;

  /** One connection for calls that need none of their own. */
  get connection(): Connection {
    if (!this.shared?.open) this.shared = this.connect();
    return this.shared;
  }

  async call<M extends Method>(method: M, params: Given<M>): Promise<Results[M]> {
    return this.connection.call(method, params);
  }

  /** Gives the message's id. */
  async send(to: Addressee | Addressee[], content: Content, options: SendOptions = {}): Promise<string> {
    const params = { topic: TOPIC, ...options, to: [to].flat().map(nameOf), body: bodyOf(content) };
    return (await this.call("send", params)).id;
  }

  consume({ topic = TOPIC, ...options }: ConsumerOptions & { topic?: string } = {}): Consumer {
    return new Consumer(this, topic, options).start();
  }

  watch(options: WatcherOptions = {}): Watcher {
    return new Watcher(this, options).start();
  }

  /** Where a message stands with one recipient: the first, unless one is named. */
  async statusOf(id: string, recipient?: Addressee): Promise<RecipientStatus> {
    const { recipients } = await this.call("status", { id });
    const found = recipients.find(({ name }) => recipient === undefined || name === nameOf(recipient));
    if (!found) throw new Error(`${id} has no such recipient.`);
    return found;
  }

  /** Runs until no recipient of the message is pending. */
  async settled(id: string, withinMs = 2 * HOUR): Promise<Status> {
    let latest: Status | undefined;
    const watcher = this.watch({ onUpdate: (update) => (latest = update.id === id ? update : latest) });
    const atFirst = await this.call("status", { id });
    const done = (): boolean => (latest ?? atFirst).recipients.every(({ status }) => status !== "pending");
    const inTime = await this.time.runAtMost(withinMs, done);
    watcher.stop();
    if (inTime) return latest ?? atFirst;
    throw new Error(`Still pending after ${withinMs / 1000} s: ${JSON.stringify(await this.call("status", { id }))}`);
  }

  /** A second box, switched off, from an image of this one's disk. It has the same fill, and links of its own. */
  clone(label = `${this.label}-clone`): Station {
    const twin = new Station(this.name, label, this.fill, this.world);
    twin.maxStoreBytes = this.maxStoreBytes;
    twin.relay = this.relay;
    for (const [link, medium] of this.links) twin.join(link, medium);
    twin.restore(this.backup());
    return twin;
  }
}
