import type { Method, Results } from "../../../protocol/api/methods.js";
import type { Callbacks } from "./channel.js";
import type { WilcoError } from "./errors.js";
import { Feed } from "./feed.js";
import { Hand } from "./hand.js";
import type { Answer, Received } from "./received.js";
import type { SubscribeOptions } from "./types.js";
import type { Notice } from "./wire.js";

const BUSY_RETRY_MS = 100;
const BUSY_RETRIES = 100;

/** Takes hand-overs and gives verdicts on a connection of its own, which is how its topic or name is freed. */
export abstract class Receiver<Item extends Received, Options extends SubscribeOptions> extends Feed<Item, Options> {
  protected readonly hand = new Hand<Item>();
  private deferred: (() => void)[] | undefined;
  private busyRetries = BUSY_RETRIES;
  private busyRetry: NodeJS.Timeout | undefined;

  holding(id: string): Item | undefined {
    return this.hand.find(id);
  }

  protected hear(notice: Notice, line: Buffer): void {
    if (notice.method === "withdrawn") this.hand.withdraw(notice.params.id, notice.params.cause);
    else this.receive(notice, line);
  }

  protected abstract receive(notice: Notice, line: Buffer): void;

  protected override connectionLost(): void {
    clearTimeout(this.busyRetry);
    this.busyRetries = BUSY_RETRIES;
    this.hand.connectionLost();
  }

  protected take(): Item | undefined {
    return this.hand.take();
  }

  /** For when the gateway may not have noticed yet that our last connection is gone. False once patience has run out. */
  protected subscribeAgainSoon(): boolean {
    if (this.closed || this.busyRetries-- <= 0) return false;
    this.busyRetry = setTimeout(() => this.subscribe(), BUSY_RETRY_MS);
    return true;
  }

  /** Verdicts given from now on wait until `done` settles. */
  protected deferVerdicts(done: Promise<unknown>): void {
    this.deferred ??= [];
    const send = (): void => this.sendDeferred();
    done.then(send, send);
  }

  /** Waiting for the close keeps a call behind the verdicts still on the old connection. */
  protected requestInTurn<M extends Method>(method: M, params: object, callbacks: Callbacks<Results[M]>): void {
    if (this.deferred) this.deferred.push(() => this.requestInTurn(method, params, callbacks));
    else if (this.closed) void this.close().then(() => this.owner.main.request(method, params, callbacks));
    else this.channel.request(method, params, callbacks);
  }

  protected readonly answer: Answer = (message, { method, ...params }) =>
    new Promise((resolve, reject) => {
      if (method === "fail") this.hand.failSent(message);
      const answered = (result: unknown, error?: WilcoError): void => {
        // A message whose reply was refused is still in hand.
        if (!error || method !== "reply") this.hand.settled(message);
        if (method === "fail") this.hand.failAnswered(message, !error);
        if (error) reject(error);
        else resolve(result);
        this.wake();
      };
      const callbacks = {
        resolve: (result: unknown) => answered(result),
        reject: (error: WilcoError) => answered(undefined, error),
      };
      this.requestInTurn(method, method === "send" ? params : { id: message.id, ...params }, callbacks);
    });

  private sendDeferred(): void {
    const { deferred = [] } = this;
    this.deferred = undefined;
    for (const request of deferred) request();
  }

  /** Verdicts that are still unanswered go on the main connection. */
  protected override async release(): Promise<void> {
    this.sendDeferred();
    clearTimeout(this.busyRetry);
    for (const call of await this.channel.close()) this.owner.main.submit(call);
  }
}
