/**
 * `old_key`: under a past key of this net, so the sender is behind. `unknown_key`: under a key generation that this
 * station lacks, so this station is behind or that is another net. `bad_seal`: the frame names a member and the present
 * key, and does not open. `stranger`: not from a station or wire version of this net. `malformed`: it opens, but is no
 * frame. `hail`: under the hail key, with which stations that share no net key compare rosters. `old_wire`: its
 * header names a member and wire version 1, which nothing proves. `continuation`: it has the shape of a frame in the
 * middle of a burst, which opens only with another frame of that burst.
 */
export type FrameVerdict =
  "ok" | "hail" | "old_key" | "unknown_key" | "bad_seal" | "old_wire" | "stranger" | "malformed" | "continuation";

/** What is known of a frame without opening any parcel in it. */
export interface FrameReport {
  bytes: number;
  verdict: FrameVerdict;
  /** This and the later fields are set only for a frame that opens. For `old_wire`, this is whom the header names. */
  from?: string;
  precedence?: string;
  /** The stations that are to answer, and the stations that only take the frame. */
  asked?: string[];
  told?: string[];
  /** The kind of each item. */
  items?: string[];
}

export interface LoggedFrame extends FrameReport {
  link: string;
  direction: "in" | "out";
  ageMs: number;
}

export interface Monitored {
  frames: LoggedFrame[];
  /** Frames since `after` that are no longer kept. */
  skipped: number;
  /** Pass this as `after` to get the later frames. */
  next: string;
}

export interface Share {
  /** Only frames whose fate is known count. */
  sent: number;
  lost: number;
}

export interface Suggestion {
  /** Absent when no setting would help. */
  setting?: string;
  value?: number;
  why: string;
}

export interface LinkMeasurement {
  link: string;
  to: string;
  /** Test frames to the station: all, those alone in a burst, and the first, middle and last full ones of a burst. */
  frames: Record<"all" | "short" | "first" | "middle" | "last", Share>;
  /** The station's answers to bursts that it heard. */
  answers: Share;
  /** The median for one short frame and its answer, and what the link's settings predict. */
  roundTripMs?: number;
  expectedRoundTripMs: number;
  /** From the spacing of frames as they arrived, in the terms of the `bitRate` setting. */
  bitRate?: number;
  /** Bits a second of data that arrived, with key-ups, framing, seals and answers counted against it. */
  throughput: number;
}

export interface LinkTest extends LinkMeasurement {
  suggestions: Suggestion[];
}

export interface Changes {
  added: string[];
  changed: string[];
  removed: string[];
}

/** The links that a reload touched. */
export interface Reloaded extends Changes {
  /** Only if wilco.yaml has any, or had. `faults` has a sentence for each socket that could not be opened. */
  applications?: Changes & { faults: string[] };
}

/** One setting, for a form. A part of a section has a dotted name, such as `dutyCycle.percent`. */
export interface SettingField {
  name: string;
  description: string;
  /** As in JSON Schema, or `any`. */
  type: string;
  /** Whether a link must give this setting. */
  required: boolean;
  choices?: string[];
  minimum?: number;
  maximum?: number;
  /** What applies if the link gives none, as text. */
  inherited?: string;
}

export interface ProfileListing {
  name: string;
  description?: string;
  tested?: string;
  /** Why the profile cannot be used. It then has no settings. */
  fault?: string;
  settings: SettingField[];
}

export interface SerialPortName {
  /** The name to write down. */
  path: string;
  /** The kernel's name for it at present. */
  device: string;
  /** The system prints its messages there, and may offer a login. */
  console: boolean;
}

export interface LinkChange {
  link: string;
  /** A name from `profiles`, or what the link has now. */
  profile: string;
  /** Every setting that the link itself gives, as a person would type it. */
  settings: Record<string, string>;
  /** The revision from `linkSettings`. Without it the link must be new. */
  revision?: string;
}

/** A link as wilco.yaml gives it. */
export interface WrittenLink {
  link: string;
  profile: ProfileListing;
  settings: Record<string, string>;
  revision: string;
}

export interface LinkCheck {
  /** The first thing that is wrong. `setting` can also be `link` or `profile`. */
  fault?: { setting?: string; message: string };
}
