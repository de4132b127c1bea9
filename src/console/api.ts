import type { Acknowledgement, AgentReport, Outcome, Status } from "../client/index.js";

/** A Status with what people need to read it. */
export interface ShownStatus extends Status {
  /** What this console told an agent, if this is that command. */
  action?: AgentAction;
  /** Why an agent refused it. Its status is then `pass` all the same. */
  refusal?: string;
  /** The subjects of the messages that hold it, by id. */
  holders: Record<string, string | undefined>;
}

/** A Status with only the recipients that most need attention, and a count of them all. */
export interface OutboxRow extends ShownStatus {
  tally: Record<Standing, number>;
}

/** `fail` leaves out what was cancelled. */
export type Standing = Outcome | "cancelled";

export interface Listing<Row> {
  rows: Row[];
  /** Pass it as `page` for the next one. */
  next?: string;
}

export interface OutboxQuery {
  status?: Standing;
  /** Any part of the name. */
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
  /** The latest sample, since a point can be the mean of minutes. */
  now: { airtime?: number; loss?: number };
}

export type AgentAction = "pause" | "resume" | "suspend" | "stop" | "quiet" | "vocal" | "retask";

export interface Order {
  id: string;
  action: AgentAction;
  answer?: Acknowledgement;
  waitsBecause?: string;
}

export interface RollAnswer {
  answered: boolean;
  /** Since the roll was called. */
  ageMs: number;
}

/** Its state includes the orders that it has obeyed, even if the picture does not yet. */
export interface AgentRow extends AgentReport {
  /** The latest that were given from this console, oldest first. */
  orders: Order[];
  roll?: RollAnswer;
}

export type BodyFormat = "text" | "json" | "bytes";

export interface Failure {
  code: string;
  message: string;
}
