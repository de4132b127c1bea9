import type { Precedence } from "../../../protocol/api/types.js";
import { Received, type Answer } from "./received.js";
import type { Message } from "./types.js";
import type { WireMessage } from "./wire.js";

export class ReceivedMessage extends Received implements Message {
  readonly from: string;
  readonly topic: string;
  readonly subject?: string;
  readonly precedence: Precedence;
  readonly ageMs: number;

  constructor(params: WireMessage, line: Buffer, answer: Answer) {
    super(params, line, answer);
    this.from = params.from;
    this.topic = params.topic;
    this.subject = params.subject;
    this.precedence = params.precedence;
    this.ageMs = params.ageMs;
  }
}
