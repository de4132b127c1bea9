import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import type { Body, Outcome } from "../../../protocol/api/types.js";
import { EVERYONE } from "../../../protocol/roster.js";
import type { Paths } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import type { Peers, Whereabouts } from "../peers/index.js";
import { SHARES } from "../storage/index.js";
import type { Messages } from "./messages.js";
import type { OutStream, OutStreams } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { Sending } from "./sending.js";
import type { Transit } from "./transit.js";

/** What the events module sends through certified delivery: unicast events, and the gateways' own messages. */
export class EventPost {
  constructor(
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly outbox: Sending,
    private readonly transit: Transit,
    private readonly prober: Prober,
    private readonly peers: Peers,
    private readonly paths: Paths,
  ) {}

  /** `mark` is given to a new event. One that its key shows to be a repeat keeps its own. */
  sendEvent(params: Params["send"], mark: number): { id: string; mark: number } {
    const message = this.outbox.send(params, { mark });
    return { id: this.messages.idOf(message), mark: message.mark! };
  }

  /** A message from this gateway to another, or in no hurry to all. It settles old work, so it has the room kept for that. */
  sendOwn(topic: string, station: number | typeof EVERYONE, body: Body): string {
    const params = {
      to: [station === EVERYONE ? EVERYONE : this.directory.name(station)],
      topic,
      body,
      precedence: station === EVERYONE ? "routine" : "immediate",
      ordered: false,
      holdOnExpiry: false,
      retain: false,
    } as const;
    return this.messages.idOf(this.outbox.send({ ...params, to: [...params.to] }, { share: SHARES.streamHead }));
  }

  /** Undefined if the store has no room for it. */
  tryOwn(send: () => string): string | undefined {
    try {
      return send();
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  admitOwn(bytes: number): void {
    this.outbox.admit(2 * bytes + 4096, SHARES.receive);
  }

  /** One that has made way for newer statuses had been settled. */
  outcomeOf(id: string): Outcome {
    return this.messages.find(id)?.rows[0]!.status ?? "pass";
  }

  tell(station: number, record: Whereabouts): void {
    if (station !== this.directory.self) this.peers.tell(station, record);
  }

  isReachable(station: number): boolean {
    return this.directory.has(station) && this.paths.obstacle(station) === undefined;
  }

  /** Sends a listener's stream to where the listener now is, or again if it has only now got there. */
  redirect(stream: OutStream, station: number, unannounced: boolean): void {
    const { record, ranges } = stream;
    // Even a place that is due may have been sent before, to a station that the listener then left.
    if (unannounced) Object.assign(record, { follows: undefined, seenThrough: record.last });
    if (record.station === station && !unannounced) return this.prober.hurry(stream, this.paths.roundTripMs(station));
    for (const { parcel } of this.transit.carriers(stream)) this.transit.takeBack(parcel, record.station);
    this.streams.retarget(stream, station);
    for (const { first, last, state } of ranges.within(1, Infinity))
      if (state === "stored") this.streams.set(stream, first, last, "due");
    this.transit.sendAgain(stream);
    this.prober.review(stream);
  }
}
