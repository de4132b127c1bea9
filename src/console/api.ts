import type { Acknowledgement, AgentReport, InboxEntry, Info, LinkChange, LinkCheck } from "../client/index.js";
import type { LinkTest, Outcome, ProfileListing, Reloaded, Status, WrittenLink } from "../client/index.js";

/** A Status with only the recipients that most need attention, and a count of them all. */
export interface OutboxRow extends Status {
  tally: Record<Outcome, number>;
}

export interface Listing<Row> {
  rows: Row[];
  /** Pass it as `page` for the next one. */
  next?: string;
}

export interface OutboxQuery {
  status?: Outcome;
  topic?: string;
  to?: string;
  oldestFirst?: boolean;
  page?: string;
}

/** Shares from 0 to 1, oldest first. Null where nothing was measured. */
export interface LinkChart {
  link: string;
  airtime: (number | null)[];
  loss: (number | null)[];
}

export type AgentAction = "pause" | "resume" | "suspend" | "stop" | "quiet" | "vocal" | "retask";

export interface AgentRow extends AgentReport {
  ageMs: number;
  /** The latest one given from this console. */
  order?: { action: AgentAction; answer?: Acknowledgement };
}

export type BodyFormat = "text" | "json" | "bytes";

type Nothing = Record<string, never>;

/** What the page asks of the server, as POST /api/NAME with JSON: the parameters, and the answer. */
export interface Api {
  info: [Nothing, Info];
  outbox: [OutboxQuery, Listing<OutboxRow>];
  status: [{ id: string }, Status];
  resend: [{ id: string; to?: string[]; body?: { format: BodyFormat; text: string } }, Status];
  cancel: [{ id: string; to?: string[] }, Status];
  inbox: [{ topic?: string; page?: string }, Listing<InboxEntry>];
  charts: [{ spanMs: number }, LinkChart[]];
  agents: [{ filter: string }, { rows: AgentRow[]; total: number }];
  rollCall: [Nothing, Nothing];
  order: [{ agent: string; action: AgentAction; params?: string }, Nothing];
  profiles: [Nothing, { profiles: ProfileListing[] }];
  linkSettings: [{ link: string }, WrittenLink];
  checkLink: [LinkChange, LinkCheck];
  saveLink: [LinkChange, Reloaded];
  testLink: [{ link: string; to?: string; forMs?: number }, LinkTest];
  emcon: [{ on: boolean; link?: string; announce?: boolean }, { silent: string[] }];
}

export interface Failure {
  code: string;
  message: string;
}
