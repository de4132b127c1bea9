import type { Method } from "../../protocol/api/methods.js";
import type { Refusal } from "../../protocol/api/errors.js";
import type { Results } from "../../protocol/api/methods.js";
import type { Notification, Notifications } from "../../protocol/api/types.js";
import type { Session, SessionHost } from "../api/session.js";
import { callOf, type Given } from "./calls.js";
import type { Happening } from "./history.js";
import type { VirtualTime } from "./virtual-time.js";

/** With neither field the connection ended first, and the call may or may not have taken effect. */
export interface Reply<M extends Method> {
  result?: Results[M];
  refusal?: Refusal;
}

export class ConnectionLost extends Error {}

export interface Socket {
  readonly time: VirtualTime;
  readonly gateway: SessionHost;
  serial(): number;
  record(happening: Happening): void;
  /** The gateway has released one more output. */
  released(): void;
}

/** An application's connection to a simulated gateway. */
export class Connection {
  open = true;
  /** Collects notifications unless `onNotification` is replaced. */
  readonly notifications: Notification[] = [];
  onNotification = (notification: Notification): void => void this.notifications.push(notification);
  private readonly id: number;
  private readonly session: Session;
  private readonly unanswered = new Map<number, (reply: Reply<never>) => void>();
  private readonly whenClosed: (() => void)[] = [];
  private reading = true;
  private drained: (() => void) | undefined;

  constructor(
    private readonly socket: Socket,
    application?: string,
  ) {
    this.id = socket.serial();
    this.session = socket.gateway.open({
      name: application,
      notify: (notification) => {
        socket.record({ kind: "notification", connection: this.id, notification });
        this.onNotification(notification);
        socket.released();
      },
      whenDrained: (done) => {
        if (this.reading) done();
        else this.drained = done;
      },
      hangUp: () => this.close(),
    });
  }

  /** Makes a call without moving time. */
  request<M extends Method>(method: M, params: Given<M>, onReply: (reply: Reply<M>) => void = () => {}): void {
    if (!this.open) return onReply({});
    const { socket, id: connection } = this;
    const ticket = socket.serial();
    const call = callOf(method, params);
    this.unanswered.set(ticket, onReply);
    socket.record({ kind: "call", connection, ticket, call });
    this.session.call(call, (answer) => {
      if (!this.unanswered.delete(ticket)) return;
      socket.record({ kind: "answer", connection, ticket, answer });
      onReply(answer as Reply<M>);
      socket.released();
    });
  }

  /** Runs time until the call is answered. Throws its Refusal, or ConnectionLost. */
  async call<M extends Method>(method: M, params: Given<M>): Promise<Results[M]> {
    let reply: Reply<M> | undefined;
    this.request(method, params, (given) => (reply = given));
    await this.socket.time.runUntil(() => reply);
    if (reply?.result) return reply.result;
    throw reply?.refusal ?? new ConnectionLost(`The connection ended before ${method} was answered.`);
  }

  heard<M extends keyof Notifications>(method: M): Notifications[M][] {
    return this.notifications.filter((heard) => heard.method === method).map(({ params }) => params as never);
  }

  /** An application that stops reading never tells the gateway that it has caught up. */
  setReading(reading: boolean): void {
    this.reading = reading;
    if (!reading) return;
    this.drained?.();
    this.drained = undefined;
  }

  onClose(listener: () => void): void {
    this.whenClosed.push(listener);
  }

  close(): void {
    if (!this.open) return;
    this.open = false;
    this.session.close();
    this.socket.record({ kind: "closed", connection: this.id });
    const unanswered = [...this.unanswered.values()];
    this.unanswered.clear();
    for (const listener of this.whenClosed) listener();
    for (const onReply of unanswered) onReply({});
  }
}
