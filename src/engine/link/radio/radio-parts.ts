import type { Flights } from "../flights.js";
import type { SenderParts } from "../sender.js";
import type { ChannelOccupancy } from "./channel-occupancy.js";
import type { DutyCycle } from "./duty-cycle.js";
import type { RadioFrameSizing } from "./radio-frame-sizing.js";
import type { Transmitter } from "./transmitter.js";
import type { Turns } from "./turns.js";

/** What the parts of a radio's sender share. */
export interface RadioParts extends SenderParts {
  duty: DutyCycle | undefined;
  sizing: RadioFrameSizing;
  flights: Flights;
  transmitter: Transmitter;
  turns: Turns;
  occupancy: ChannelOccupancy;
}
