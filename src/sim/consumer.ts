import type { Notification, Notifications } from "../../protocol/api/types.js";
import type { Box } from "./box.js";
import { textOf } from "./calls.js";
import type { Connection } from "./connection.js";
import { Subscriber } from "./subscriber.js";

export type Message = Notifications["message"] & { text: string };

/** With `hold` the application keeps the message and says nothing. */
export type Verdict = "pass" | "hold" | { note: string } | { fail: string };

export interface ConsumerOptions {
  application?: string;
  window?: number;
  /** Passes everything unless given. */
  decide?: (message: Message) => Verdict;
  /** Time spent on each message. Streams are worked on side by side. */
  thinkMs?: (message: Message) => number;
}

/** The messages of one stream that are in the application's hands. */
interface Lane {
  waiting: Message[];
  discarding: boolean;
}

/** An application that consumes one topic, and answers each stream in order. */
export class Consumer extends Subscriber {
  /** Every hand-over. */
  readonly seen: Message[] = [];
  /** What the application acted on, whether or not its pass reached the disk. */
  readonly applied: Message[] = [];
  readonly withdrawn: Notifications["withdrawn"][] = [];
  decide: (message: Message) => Verdict;
  private lanes = new Map<string, Lane>();

  constructor(
    box: Box,
    private readonly topic: string,
    private readonly options: ConsumerOptions,
  ) {
    super(box, options.application);
    this.decide = options.decide ?? (() => "pass");
  }

  consumed(): string[] {
    return this.applied.map((message) => message.text);
  }

  protected subscribe(connection: Connection): void {
    this.lanes = new Map();
    connection.request("consume", { topic: this.topic, window: this.options.window ?? 1 }, ({ refusal }) => {
      if (refusal) connection.close();
    });
  }

  protected hear(notification: Notification, connection: Connection): void {
    if (notification.method === "withdrawn") this.withdrawn.push(notification.params);
    if (notification.method !== "message") return;
    const { params } = notification;
    const message = {
      ...params,
      get text() {
        return textOf(params.body);
      },
    };
    this.seen.push(message);
    const lane = this.lanes.get(message.stream) ?? { waiting: [], discarding: false };
    this.lanes.set(message.stream, lane);
    if (!lane.discarding && lane.waiting.push(message) === 1) this.workOn(lane, connection);
  }

  private workOn(lane: Lane, connection: Connection): void {
    const message = lane.waiting[0];
    if (!message) return;
    this.box.time.after(this.options.thinkMs?.(message) ?? 0, () => {
      if (!connection.open) return;
      const verdict = this.decide(message);
      if (verdict === "hold") return;
      if (typeof verdict === "object" && "fail" in verdict) {
        // A fail takes back the messages behind it.
        lane.waiting = [];
        lane.discarding = true;
        return connection.request("fail", { id: message.id, reason: verdict.fail }, () => (lane.discarding = false));
      }
      this.applied.push(message);
      connection.request("pass", { id: message.id, ...(verdict === "pass" ? {} : verdict) });
      lane.waiting.shift();
      this.workOn(lane, connection);
    });
  }
}
