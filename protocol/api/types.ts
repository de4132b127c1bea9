import type { Entry } from "./journal-types.js";
import type { Body, Cause, MessageHeaders, Outcome, Precedence, Stage } from "./message-terms.js";

export * from "./message-terms.js";

export interface Progress {
  /** Bytes of the body that the next station has confirmed, or that are on their way to it. */
  sentBytes: number;
  totalBytes: number;
  remainingMs: number;
}

export interface RecipientStatus {
  name: string;
  status: Outcome;
  /** While pending. */
  stage?: Stage;
  /** With `fail`. */
  cause?: Cause;
  /** The application's reason for a rejection, or why the message is still pending. */
  reason?: string;
  /** What the application said with its pass. */
  note?: string;
  /** With stage `held`: the id of the failed message in front. */
  heldBy?: string;
  /** With stage `relayed`: the station that took the message over, or `courier`. */
  via?: string;
  /** With stage `sending`. */
  progress?: Progress;
  attempts: number;
  lastAttemptAt: string | null;
}

export interface Status {
  id: string;
  topic: string;
  subject?: string;
  headers?: MessageHeaders;
  replyTo?: string;
  precedence: Precedence;
  /** A unicast event's source. Its `topic` and one recipient are then the listener, and its `subject` is its type. */
  source?: string;
  /** The application that it belongs to. Absent if it was sent through wilco.sock. */
  application?: string;
  /** The date by this box's wall clock, which may be wrong. It is only for people. */
  sentAt: string;
  bytes: number;
  /** The format of its latest body, while a failed recipient can be sent a corrected one. */
  format?: Body["format"];
  retained: boolean;
  recipients: RecipientStatus[];
}

/** A `message` notification, less its body. */
export interface MessageHead {
  id: string;
  from: string;
  /** The application that sent it, as its station's wilco.yaml names it. Absent if it was sent through wilco.sock. */
  application?: string;
  topic: string;
  subject?: string;
  headers?: MessageHeaders;
  /** The id of the message that this one answers. */
  replyTo?: string;
  /** Its sender waits for a reply. */
  request?: true;
  precedence: Precedence;
  stream: string;
  seq: number;
  ageMs: number;
  redelivered: boolean;
  /** Set if the message was cancelled or expired after an earlier hand-over, which still needs its verdict. */
  withdrawn?: "cancelled" | "expired";
}

/** An `event` notification, less its body. */
export interface EventHead {
  id: string;
  listener: string;
  source: string;
  /** The station where the event was emitted. */
  station: string;
  type: string;
  /** Counts the source's multicast events, or its unicast events to this listener. */
  seq: number;
  unicast: boolean;
  redelivered: boolean;
  /** With multicast: how many events this listener lost, just before this one, by falling behind. */
  dropped?: number;
  /** With unicast: as in a message. */
  stream?: string;
  withdrawn?: "cancelled" | "expired";
  /** With a current value: as in `ValueHead`. */
  replaces?: string;
  ageMs?: number;
  signed?: boolean;
}

/** A current value, less its body. */
export interface ValueHead extends Omit<EventHead, "listener" | "dropped" | "stream" | "withdrawn"> {
  replaces: string;
  /** At least this long has passed since it was emitted. */
  ageMs: number;
  /** Its station's signature covers this very body, or it is this station's own. */
  signed: boolean;
}

export interface InboxEntry extends MessageHead {
  bytes: number;
  /** `arriving`: part of the body is here. `handed`: an application has it and has not answered. */
  state: "arriving" | "waiting" | "handed" | "held" | "rejected" | "expired";
  reason?: string;
  heldBy?: string;
}

/** A page may be short, or empty, and still have a `next`: pass that as `after` until there is none. */
export interface Page<T> {
  messages: T[];
  next?: string;
}

export interface LinkCounters {
  framesSent: number;
  bytesSent: number;
  airtimeMs: number;
  /** Slices sent beyond one copy of each parcel. */
  repairsSent: number;
  /** Bursts that a station did not answer. */
  unanswered: number;
  framesReceived: number;
  bytesReceived: number;
  /** Frames that name a member and fail authentication, or that are malformed behind a valid seal. */
  damaged: number;
  /** Frames from no station, key generation or wire version of this net. */
  foreign: number;
  replayed: number;
  /** Frames that were dropped because the gateway was too far behind. */
  overrun: number;
}

/**
 * Why a link is down. `absent`: no such device, or nothing answers at the address. `denied`: no permission. `busy`:
 * another program has the device. `mute`: it opens, but does not answer its set-up. `garbled`: it answers, but not in
 * the profile's language. `refused`: it will not take a setting. `stalled`: it stopped taking data. `emcon`: opening it
 * could transmit, so it stays closed during radio silence.
 */
export type LinkFault = "absent" | "denied" | "busy" | "mute" | "garbled" | "refused" | "stalled" | "emcon" | "other";

/** What a driver knows of its device, since the link was configured. */
export interface DeviceReport {
  /** Bytes read from the device, whatever they turned out to be. */
  bytesRead: number;
  /** The bytes that were part of no frame and no answer of the device: noise, or a wrong baud or profile. */
  bytesUnframed: number;
  /** What the device calls itself, if it says. */
  model?: string;
  /** The profile for the device, if it has shown itself to be of another kind than the link's. */
  needsProfile?: string;
  /** The latest values that the radio reported. */
  rssiDbm?: number;
  snrDb?: number;
  noiseDbm?: number;
}

export interface LinkInfo {
  name: string;
  up: boolean;
  /** Why the link is down, as a sentence and as a code. */
  reason?: string;
  fault?: LinkFault;
  device?: DeviceReport;
  /** Whether silence is ordered. The link is silent unless `Info.notSilent` names it. */
  emcon: boolean;
  mtu?: number;
  bitRate?: number;
  /** With a duty cycle: the airtime that may still be used in this window. */
  airtimeLeftMs?: number;
  counters: LinkCounters;
}

/** A link under EMCON that may still transmit. It may be one that has been removed. */
export interface NotSilent {
  link: string;
  /** Sentences that say why, and what the operator must do if waiting will not help. */
  reason: string;
  /** Present while the gateway waits for the link to fall silent: the least time that is left. */
  waitMs?: number;
}

/** A link under EMCON whose modem has had time to send all that it was given, but cannot show that it has. */
export type Unproven = Pick<NotSilent, "link" | "reason">;

export interface NeighbourInfo {
  name: string;
  link: string;
  lastHeardMs: number;
  /** Whether the neighbour answered our latest burst. */
  answering: boolean;
  /** Whether its latest beacon or answer shows that it hears us. Absent until there has been one. */
  hearsUs?: boolean;
  /** The neighbour announced radio silence. */
  silent: boolean;
  /** Share of frames lost, 0 to 1. */
  loss: number;
}

export interface RouteInfo {
  to: string;
  /** The next station on the way, or `to` itself. */
  via: string;
  /** False when the route has been lost: `via` is then where it last led. */
  reachable: boolean;
  /** While `to` is reachable: the first link, and the airtime of a short message along the whole route. */
  link?: string;
  costMs?: number;
  awayForMs?: number;
}

export interface RosterStatus {
  version: number;
  keyGeneration: number;
  /** `version` is each station's latest known roster. It is absent if nothing was heard since the gateway started. */
  stations: { name: string; version?: number; reachable: boolean }[];
  /** As in `info`. That bridge knows of the stations that this one does not. */
  wayOut?: string;
}

/** What became of a courier's records. */
export interface Imported {
  /** Records for this station. Taking one again changes nothing. */
  taken: number;
  /** Records for other stations, which are now in this station's custody. */
  relayed: number;
  /** Records for stations that this one cannot pass them on to. */
  skipped: number;
  /** Records that are damaged, or from another net or a newer key. */
  unreadable: number;
}

/** What a damaged store is known to have lost. */
export interface Losses {
  /** Messages from this station that can no longer be sent, and the ids of the first hundred. */
  sent: number;
  named: string[];
  /** Statuses of messages that were settled. */
  statuses: number;
  /** Messages in the inbox, and whole streams to this station. Their senders send again what is unsettled. */
  received: number;
  streams: number;
  parcels: number;
  listeners: string[];
}

/** One recovery of a damaged store. */
export interface Damage {
  at: string;
  /** The damaged file. */
  setAside: string;
  /** `unreadable` is null if not even their number is known. */
  records: { readable: number; unreadable: number | null };
  lost: Losses;
  /** All of this in words. */
  text: string;
}

/** `outbox`: own sends. `inbox`, `store`: arriving messages. `relay`, `transfer`: whole and unfinished parcels. */
export type RoomLimit = "outbox" | "inbox" | "store" | "relay" | "transfer";

/** Work that was refused for lack of room, and would be again. */
export interface RoomRefusal {
  /** The station whose work was refused. */
  station: string;
  limit: RoomLimit;
  /** Set if it is this application's share of the store that has no room. */
  application?: string;
  agoMs: number;
  /** The cause and the cure in words. */
  text: string;
}

/** An application in wilco.yaml, as the operator sees it. */
export interface ApplicationState {
  name: string;
  socket: string;
  connections: number;
  /** Why its socket is not open, and what to do. */
  fault?: string;
}

/** An application's own grant. Each list has names, and patterns that end in `*`. */
export interface ApplicationGrant {
  name: string;
  topics: { send: string[]; consume: string[]; read: string[] };
  events: { be: string[]; read: string[]; send: string[] };
  precedence: Precedence;
}

/** What one application keeps in the store. One that has left wilco.yaml has a `maxBytes` of 0. */
export interface ShareInfo {
  application: string;
  usedBytes: number;
  maxBytes: number;
  /** How many of its messages are not settled. */
  outbox: number;
}

export interface Info {
  name: string;
  /** Only on an application's own socket. The outbox, the inbox and the store are then that application's. */
  application?: ApplicationGrant;
  /** Only on wilco.sock and admin.sock, and only if there are any. */
  applications?: ApplicationState[];
  net: string;
  versions: { gateway: string; wire: number; store: number; roster: number };
  uptimeMs: number;
  stations: string[];
  groups: Record<string, string[]>;
  links: LinkInfo[];
  /** Silence is ordered for the whole station, and so also for any link that is added later. */
  emcon?: true;
  /** Absent if every link under EMCON is silent. */
  notSilent?: NotSilent[];
  unproven?: Unproven[];
  neighbours: NeighbourInfo[];
  routes: RouteInfo[];
  /** In a large net: the bridge that takes this station's parcels for all to which it has no route. */
  wayOut?: string;
  /** Whether this station carries other stations' traffic. */
  relay: boolean;
  /** While this station has announced an absence: how much longer it lasts. */
  awayForMs?: number;
  queues: {
    /** Messages that some recipient has yet to settle. */
    outbox: number;
    inbox: number;
    /** Messages in the inbox that wait for an operator, by sender. Absent if there are none. */
    unapproved?: Record<string, number>;
    parcels: number;
    /** How many of the parcels are other stations'. */
    relayed: number;
  };
  /** `damage` lists the recoveries that nobody has acknowledged, oldest first. */
  store: {
    usedBytes: number;
    maxBytes: number;
    /** The journal's room is no part of `usedBytes`, and its limit falls when other work needs the room. */
    journal?: { usedBytes: number; maxBytes: number };
    damage?: Damage[];
    refusals?: RoomRefusal[];
    shares?: ShareInfo[];
  };
  /** The steps that a fault in the program has undone since the gateway started, if any. */
  programFaults?: { count: number; latest: string; agoMs: number };
}

export interface Notifications {
  message: MessageHead & { body: Body };
  event: EventHead & { body: Body };
  entry: Entry;
  arriving: { listener: string; from: string };
  superseded: { listener: string; station: string };
  status: Status & { cursor: string };
  /** For an event, `topic` is the listener. */
  withdrawn: { id: string; topic: string; cause: "cancelled" | "expired" };
  /** This station's reply to the request `id` will not be given to this connection. */
  unanswered: { id: string; station: string; cause: Cause | "already_settled" | "superseded"; reason?: string };
  /** Sent to every connection that watches or consumes. */
  reset: { station: string };
}

export type Notification = { [M in keyof Notifications]: { method: M; params: Notifications[M] } }[keyof Notifications];
