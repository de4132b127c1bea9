import { randomUUID } from "node:crypto";
import { JsonScanner } from "../../../protocol/api/json-scanner.js";
import type { MessageHeaders, Precedence } from "../../../protocol/api/types.js";
import { WilcoError } from "./errors.js";
import type { Message, ReplyOptions, WilcoEvent } from "./types.js";
import type { WireBody, WireEvent, WireMessage } from "./wire.js";

type Verdict = { method: "pass"; note: string | undefined } | { method: "fail"; reason: string };
type ReplyParams = ReplyOptions & { body: unknown };
/** Makes a call about a message. All but `send` get its id. */
export type Answer = (
  message: Received,
  call: Verdict | ({ method: "reply" | "send" } & ReplyParams),
) => Promise<unknown>;

/** One hand-over of a message or event. Its workings are in # fields so that printing it shows only what was sent. */
export abstract class Received {
  readonly id: string;
  readonly stream: string;
  readonly seq: number;
  readonly redelivered: boolean;
  withdrawn?: "cancelled" | "expired";
  readonly format: Message["format"];
  readonly body: Message["body"];
  readonly #line: Buffer;
  readonly #answer: Answer;
  #controller: AbortController | undefined;
  #verdict: { method: Verdict["method"]; saved: Promise<void> } | undefined;

  constructor(params: WireMessage | WireEvent, line: Buffer, answer: Answer) {
    this.id = params.id;
    this.stream = params.stream ?? params.id;
    this.seq = params.seq;
    this.redelivered = params.redelivered;
    const { body, format } = decodeBody(params);
    this.body = body;
    this.format = format;
    this.#line = line;
    this.#answer = answer;
    if (params.withdrawn) this.withdraw(params.withdrawn);
  }

  get bytes(): Uint8Array {
    return bytesOf(this, () => member(this.#line, "params"));
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  pass(note?: string): Promise<void> {
    return this.#give({ method: "pass", note });
  }

  fail(reason: string): Promise<void> {
    return this.#give({ method: "fail", reason });
  }

  withdraw(cause: "cancelled" | "expired"): void {
    this.withdrawn = cause;
    const what = cause === "expired" ? "expired" : "was cancelled by its sender";
    this.abort(new WilcoError("withdrawn", `The message ${what}.`));
  }

  abort(reason: WilcoError): void {
    (this.#controller ??= new AbortController()).abort(reason);
  }

  /** A verdict goes out once: sent again, it could land on the sender's next attempt, which has the same id. */
  #give(verdict: Verdict): Promise<void> {
    if (this.#verdict?.method === verdict.method) return this.#verdict.saved;
    return this.#keep(verdict.method, this.#answer(this, verdict));
  }

  #keep(method: Verdict["method"], answered: Promise<unknown>): Promise<void> {
    const saved = answered.then(
      () => undefined,
      (error: unknown) => {
        if (this.#verdict?.saved === saved) this.#verdict = undefined;
        throw error;
      },
    );
    this.#verdict ??= { method, saved };
    return saved;
  }

  /** A reply is also the pass, so a message that has failed is answered with a plain `send`, to `address`. */
  protected async sendReply(params: ReplyParams, address: object): Promise<{ id: string }> {
    const hasFailed = this.#verdict?.method === "fail";
    const call = hasFailed
      ? ({ ...address, ...params, method: "send" } as const)
      : ({ ...params, method: "reply" } as const);
    const answered = this.#answer(this, call);
    await (hasFailed ? answered : this.#keep("pass", answered));
    return answered as Promise<{ id: string }>;
  }
}

export class ReceivedMessage extends Received implements Message {
  readonly from: string;
  readonly application?: string;
  readonly topic: string;
  readonly subject?: string;
  readonly headers?: MessageHeaders;
  readonly replyTo?: string;
  readonly precedence: Precedence;
  readonly request?: true;
  readonly ageMs: number;
  #replies = 0;

  constructor(params: WireMessage, line: Buffer, answer: Answer) {
    super(params, line, answer);
    this.from = params.from;
    this.application = params.application;
    this.topic = params.topic;
    this.subject = params.subject;
    this.headers = params.headers;
    this.replyTo = params.replyTo;
    this.precedence = params.precedence;
    this.request = params.request;
    this.ageMs = params.ageMs;
  }

  async reply(given: unknown, options?: ReplyOptions): Promise<{ id: string }> {
    const isParams = !options && typeof given === "object" && given !== null && Object.hasOwn(given, "body");
    const params = isParams ? (given as ReplyParams) : { ...options, body: given };
    if ("id" in params)
      throw new WilcoError(
        "invalid_params",
        'reply has no parameter "id". To send this object, write reply({ body: object }).',
      );
    const { id, from: to, topic } = this;
    // The gateway keys a message's first reply itself, so that a repeat after a crash sends nothing.
    const key = params.key ?? (this.#replies++ === 0 ? undefined : `reply:${id}:${randomUUID()}`);
    try {
      return await this.sendReply(
        { ...params, ...(key !== undefined && { key }) },
        { to, topic, replyTo: id, key: `reply:${id}:${randomUUID()}` },
      );
    } catch (error) {
      if (key === undefined) this.#replies = 0;
      throw error;
    }
  }
}

const needsNoVerdict: Answer = () => Promise.resolve();

export class ReceivedEvent extends Received implements WilcoEvent {
  readonly listener: string;
  readonly source: string;
  readonly station: string;
  readonly type: string;
  readonly unicast: boolean;
  dropped?: number;
  readonly replaces?: string;
  readonly ageMs?: number;
  readonly signed?: boolean;

  constructor(params: WireEvent, line: Buffer, answer: Answer) {
    super(params, line, params.unicast ? answer : needsNoVerdict);
    this.listener = params.listener;
    this.source = params.source;
    this.station = params.station;
    this.type = params.type;
    this.unicast = params.unicast;
    this.dropped = params.dropped;
    this.replaces = params.replaces;
    this.ageMs = params.ageMs;
    this.signed = params.signed;
  }
}

type Decoded = Pick<Message, "body" | "format">;

export function decodeBody({ body = null, bodyBase64 }: WireBody): Decoded {
  if (bodyBase64 !== undefined) return { format: "bytes", body: Buffer.from(bodyBase64, "base64") };
  return { format: typeof body === "string" && body.isWellFormed() ? "text" : "json", body };
}

/** The body as it was sent. `written` gives the JSON object that it came in. */
export function bytesOf({ format, body }: Decoded, written: () => Buffer): Uint8Array {
  if (format === "bytes") return body as Uint8Array;
  return format === "text" ? Buffer.from(body as string) : member(written(), "body");
}

export function member(object: Buffer, name: string): Buffer {
  const span = new JsonScanner(object).members().get(name);
  if (!span) throw new WilcoError("internal", `The gateway sent a message without "${name}".`);
  return span.bytes;
}
