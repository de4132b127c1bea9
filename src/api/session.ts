import type { Call, Method, Results } from "../../protocol/api/methods.js";
import type { Refusal } from "../../protocol/api/errors.js";
import type { Notification } from "../../protocol/api/types.js";

export type Answer = { result: Results[Method] } | { refusal: Refusal };

/** The application's end of a connection: a socket in a gateway, a plain object in the simulator. */
export interface Application {
  /** Its name in wilco.yaml, if it came by a socket of its own. */
  readonly name?: string;
  /** Whether it came by admin.sock. */
  readonly isAdmin?: boolean;
  notify(notification: Notification): void;
  /** Calls `done` once the application has read everything given so far. Notifications pause until then. */
  whenDrained(done: () => void): void;
  /** Closes the connection from the gateway's side. The application should open another. */
  hangUp(): void;
}

/** The gateway's end of a connection. Answers and notifications come in order, and only after the commit. */
export interface Session {
  call(call: Call, answer: (answer: Answer) => void): void;
  close(): void;
}

export interface SessionHost {
  open(application: Application): Session;
}
