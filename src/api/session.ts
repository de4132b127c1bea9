import type { Call, Method } from "../../protocol/api/methods.js";
import type { Refusal } from "../../protocol/api/errors.js";
import type { Results } from "../../protocol/api/methods.js";
import type { Notification } from "../../protocol/api/types.js";

export type Answer = { result: Results[Method] } | { refusal: Refusal };

/** The application's end of a connection: a socket in a gateway, a plain object in the simulator. */
export interface Application {
  notify(notification: Notification): void;
  /** Call `done` once everything given so far has been read. Notifications pause until then. */
  whenDrained(done: () => void): void;
  /** The gateway ends the connection; the application should open another. */
  hangUp(): void;
}

/** The gateway's end. Answers and notifications are given in the order that they happened, after the sync. */
export interface Session {
  call(call: Call, answer: (answer: Answer) => void): void;
  close(): void;
}

export interface SessionHost {
  open(application: Application): Session;
}
