import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Call } from "../../../protocol/api/methods.js";
import { Refusal, type ErrorCode } from "../../../protocol/api/errors.js";
import type { Body, Notification, Notifications, Status } from "../../../protocol/api/types.js";
import { serveSocket, type SocketServer } from "../../../src/api/server.js";
import type { Application, SessionHost } from "../../../src/api/session.js";
import { tempDir } from "../system/temp-dir.js";
import { until } from "../system/waiting.js";

export interface Taken {
  method: Call["method"];
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- each test knows which call it expects
  params: any;
  application: Application;
  reply(result?: object): void;
  refuse(code: ErrorCode): void;
}

/** The real socket server in front of a host that the test plays by hand. */
export class FakeGateway implements SessionHost {
  readonly home = tempDir();
  readonly path = join(this.home, "wilco.sock");
  readonly calls: Taken[] = [];
  readonly sessions = new Set<Application>();
  onCall: (call: Taken) => void = () => undefined;
  private server: SocketServer | undefined;
  private looked = 0;

  static async start(): Promise<FakeGateway> {
    const gateway = new FakeGateway();
    await gateway.listen();
    onTestFinished(() => gateway.stop());
    return gateway;
  }

  async listen(): Promise<void> {
    this.server = await serveSocket({ path: this.path, mode: 0o660, admin: false, host: this });
  }

  async stop(): Promise<void> {
    await this.server?.close();
    this.server = undefined;
  }

  open(application: Application) {
    this.sessions.add(application);
    return {
      call: (call: Call, answer: (answer: never) => void) => {
        const reply = (result = {}) => answer({ result } as never);
        const refuse = (code: ErrorCode) => answer({ refusal: new Refusal(code, `Refused: ${code}.`) } as never);
        const taken = { ...call, application, reply, refuse };
        this.calls.push(taken);
        this.onCall(taken);
      },
      close: () => void this.sessions.delete(application),
    };
  }

  /** The first call that the test has not yet looked at. */
  async next(): Promise<Taken> {
    await until(() => this.calls.length > this.looked);
    return this.calls[this.looked++]!;
  }
}

export const text = (value: string): Body => ({ format: "text", bytes: Buffer.from(value) });

export function message(seq: number, fields: Partial<Notifications["message"]> = {}): Notification {
  const head = { id: `m${seq}`, from: "hq", topic: "t", stream: "s", seq, ageMs: 0, redelivered: false };
  return { method: "message", params: { ...head, precedence: "routine", body: text(`body ${seq}`), ...fields } };
}

export function statusOf(id: string, ...recipients: Partial<Status["recipients"][number]>[]): Status {
  const head = { id, topic: "t", precedence: "routine", sentAt: "2026-03-12T12:00:00", bytes: 1 } as const;
  const usual = { name: "bravo", status: "pending", attempts: 1, lastAttemptAt: null } as const;
  return { ...head, retained: false, recipients: recipients.map((recipient) => ({ ...usual, ...recipient })) };
}

export function event(seq: number, fields: Partial<Notifications["event"]> = {}): Notification {
  const head = { id: `e${seq}`, listener: "l", source: "s", station: "hq", type: "t", seq, redelivered: false };
  return { method: "event", params: { ...head, unicast: false, body: text(`body ${seq}`), ...fields } };
}
