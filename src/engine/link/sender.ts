import type { LinkTraits } from "../../../protocol/airtime.js";
import type { Frame } from "../../../protocol/frame.js";
import type { Context } from "../base/index.js";
import type { Forwarder, HopResult } from "../custody/index.js";
import type { Directory } from "../membership/index.js";
import type { Links, LinkView, Neighbour } from "../neighbours/index.js";
import type { Answers } from "./answers.js";
import type { Flights } from "./flights.js";
import type { FrameWriter, Outgoing } from "./frame-writer.js";
import type { MulticastSender } from "./multicast-sender.js";
import type { Supply } from "./supply.js";

export interface SenderParts {
  context: Context;
  directory: Directory;
  links: Links;
  link: LinkView;
  traits: LinkTraits;
  supply: Supply;
  forwarder: Forwarder;
  writer: FrameWriter;
  answers: Answers;
  caster: MulticastSender;
}

export interface Hearing {
  neighbour: Neighbour;
  frame: Frame;
  bytes: number;
  atMs: number;
  /** Frames of this neighbour that were missed just before. */
  missed: number;
  /** If it is an answer to us: the number of the frame that it echoes. */
  echo: number | undefined;
}

export type Urgency = "patient" | "normal" | "urgent";

/** Frames that carry no parcel to acknowledge. They go to every neighbour, unless this says otherwise. */
export interface Announcement {
  frames: Outgoing[];
  address?: string;
}

/** How fast a link gets things to one station. */
export interface Pace {
  roundTripMs: number;
  bytesPerMs: number;
}

/** The sending half of a link that is up: one kind for radios and one for IP. */
export interface Sender {
  readonly flights: Flights;
  readonly largestFrameBytes: number;
  /** Returns the acknowledgements in the frame. */
  heard(hearing: Hearing): HopResult[];
  carrier(busy: boolean, atMs: number): void;
  /** Sends the parcels and multicast that are due, and arranges a step for when more will be. */
  pull(): void;
  /** Returns false if it must wait for the channel. A `patient` one waits for a lull. */
  announce(urgency: Urgency, make: (frameBytes: number) => Announcement): boolean;
  /** Gives up the burst in progress and the answers awaited. */
  stop(): void;
  pace(station: number): Pace;
}
