import type { Frame } from "../../../protocol/frame.js";
import type { LinkEvent } from "../../../protocol/link-event.js";
import type { HopResult } from "../custody/index.js";
import type { Channel, Links, Neighbour } from "../neighbours/index.js";
import type { Answers } from "./answers.js";
import type { Flights } from "./flights.js";
import type { FrameWriter, Outgoing } from "./frame-writer.js";
import type { MulticastSender } from "./multicast-sender.js";
import type { PortParts } from "./parts.js";
import type { BeaconSupply } from "./supply.js";

/** What the sending half of a link is built from. */
export interface SenderParts extends Pick<
  PortParts,
  "timers" | "random" | "directory" | "forwarder" | "supply" | "multicastSupply" | "link" | "linkRouter"
> {
  links: Links;
  channel: Channel;
  writer: FrameWriter;
  answers: Answers;
  multicast: MulticastSender;
  beacons: BeaconSupply;
}

/** A frame that has been heard, whoever it is for. */
export interface Hearing {
  neighbour: Neighbour;
  frame: Frame;
  bytes: number;
  atMs: number;
  /** How many frames of this neighbour were missed just before. */
  missed: number;
  /** If the frame is an answer to us: the number of the frame that it echoes. */
  echo: number | undefined;
}

/** A `patient` announcement waits until the channel is idle. A `prompt` one draws one of the first few slots. */
export type Urgency = "patient" | "normal" | "prompt" | "urgent";

/** How fast a link gets things to one station. */
export interface Pace {
  roundTripMs: number;
  bytesPerMs: number;
}

/** The sending half of a link that is up: one kind for radios and one for IP. */
export interface Sender {
  readonly flights: Flights;
  /** Returns the acknowledgements in the frame. */
  heard(hearing: Hearing): HopResult[];
  carrier?(isBusy: boolean, atMs: number): void;
  sent?(report: LinkEvent & { kind: "sent" }, atMs: number): void;
  /** Notes what seems to be a continuation, and does not open. */
  heardUnopened?(bytes: number, atMs: number): void;
  /** Sends the parcels and multicast that are due, and arranges a step for when more will be. */
  pull(): void;
  /** Sends frames that carry no leg, to one address or to all. Returns false if it must wait for the channel. */
  tryToAnnounce(urgency: Urgency, takeFrames: () => Outgoing[], address?: string): boolean;
  /** Gives up the burst in progress and the answers that are awaited. */
  stop(): void;
  pace(station: number): Pace;
}
