/** The stable `data.code` of an error on the socket. */
export type ErrorCode =
  | "parse_error"
  | "invalid_request"
  | "unknown_method"
  | "invalid_params"
  | "too_large"
  | "admin_only"
  | "forbidden"
  | "unknown_station"
  | "unknown_link"
  | "unknown_message"
  | "no_recipients"
  | "not_a_recipient"
  | "key_conflict"
  | "not_failed"
  | "already_settled"
  | "topic_busy"
  | "not_handed_over"
  | "out_of_order"
  | "no_answer"
  | "unknown_listener"
  | "listener_exists"
  | "already_moving"
  | "bad_roster"
  | "bad_config"
  | "link_down"
  | "emcon"
  | "busy"
  | "too_late"
  | "journal_off"
  | "picture_full"
  | "store_full"
  | "store_failed"
  | "internal";

/** A call that was refused and changed nothing. */
export class Refusal extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    /** With `key_conflict`, the message that has the key. */
    readonly id?: string,
  ) {
    super(message);
    this.name = "Refusal";
  }
}

/** Returns what `work` returns, or the refusal that it throws. */
export function refusalOr<T>(work: () => T): T | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
