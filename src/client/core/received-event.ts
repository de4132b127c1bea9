import { Received, type Answer } from "./received.js";
import type { WilcoEvent } from "./types.js";
import type { WireEvent } from "./wire.js";

const needsNoVerdict: Answer = () => Promise.resolve();

export class ReceivedEvent extends Received implements WilcoEvent {
  readonly listener: string;
  readonly source: string;
  readonly station: string;
  readonly type: string;
  readonly unicast: boolean;
  dropped?: number;

  constructor(params: WireEvent, line: Buffer, answer: Answer) {
    super(params, line, params.unicast ? answer : needsNoVerdict);
    this.listener = params.listener;
    this.source = params.source;
    this.station = params.station;
    this.type = params.type;
    this.unicast = params.unicast;
    this.dropped = params.dropped;
  }
}
