import type { z } from "zod";
import type { LinkTraits } from "../../protocol/airtime.js";
import type { Modem, ModemHost } from "../stream/modem.js";

/** All that Wilco knows about one kind of link. */
export interface Family<Schema extends z.ZodObject> {
  /** Has `driver`, with the family's name. The built-in profile of that name fills what has no default. */
  settings: Schema;
  traits(settings: z.output<Schema>): LinkTraits;
  /** Throws a SettingError that says why, if the settings cannot work together. */
  check?(settings: z.output<Schema>): void;
  /** The same, for what a profile may leave open but a station's link may not. */
  checkAttached?(settings: z.output<Schema>): void;
}

/** A family of devices behind a serial port or a TCP connection. */
export interface RadioFamily<Schema extends z.ZodObject> extends Family<Schema> {
  modem(settings: z.output<Schema>, host: ModemHost): Modem;
  /** Whether the port's RTS line keys the transmitter. */
  keying?(settings: z.output<Schema>): Keying | undefined;
}

export interface Keying {
  /** Opening the port raises RTS for a moment. Whether that may happen under EMCON. */
  openUnderEmcon: boolean;
}
