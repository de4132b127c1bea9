import type { z } from "zod";
import type { LinkTraits } from "../../protocol/airtime.js";
import type { Link } from "./link.js";

/** All that the rest of Wilco knows about one kind of link. No code outside a family's folder tests for its name. */
export interface Family<Schema extends z.ZodObject> {
  /** Has `driver`, with the family's name. The built-in profile of that name fills what has no default. */
  settings: Schema;
  medium: LinkTraits["medium"];
  /** The link's traits, from its settings alone. A device may refine them when it is set up. */
  traits(settings: z.output<Schema>): LinkTraits;
  /** Throws a SettingError that says why, if the settings cannot work together. */
  check(settings: z.output<Schema>): void;
  /** Throws a SettingError for what a profile may leave open but a station's link may not. */
  checkAttached?(settings: z.output<Schema>): void;
  /** The settings that each station must give for itself, if all on a channel start from these. */
  perStation(settings: z.output<Schema>): string[];
  /** If the device transmits whatever Wilco does: a sentence that says so, and what to do. */
  transmitsByItself?(settings: z.output<Schema>): string | undefined;
  /** A cause of lost frames that only this family has, and its cure. */
  adviceIfUnheard?: string;
  attachment(settings: z.output<Schema>): Attachment;
  /** Makes the driver, which opens nothing until `start`. */
  createLink(settings: z.output<Schema>, hooks: LinkHooks): Link;
}

/** How a link is attached to its box. */
export interface Attachment {
  /** Names the device or address, whatever the link is called. EMCON stores this name. */
  endpoint: string;
  /** The device or address that no other link may use, and the setting that gives it. */
  exclusive?: { setting: string; value: string };
  /** Completes "Link NAME needs", if the settings attach the link to nothing. */
  lacks?: string;
  /** The UDP port that the link binds, if that is a fixed one. */
  udpPort?: number;
  /** The link knows no other station's address, so it can only answer. */
  onlyAnswers?: boolean;
}

export interface LinkHooks {
  /** Gets a sentence about each fault that leaves the link up. */
  warn: (text: string) => void;
  /** Gets the bytes of a device that sends a stream, before they are cut into frames. */
  onBytes?: (bytes: Uint8Array) => void;
}
