import type { Notifications } from "../../../protocol/api/types.js";
import type { Given } from "../../../src/sim/calls.js";
import { bodyOf, textOf, type Connection, type Station } from "../../../src/sim/index.js";

export const ask = async (
  connection: Connection,
  to: string | string[],
  text: string,
  more: Partial<Given<"request">> = {},
) => (await connection.call("request", { to: [to].flat(), topic: "fuel", body: bodyOf(text), ...more })).id;

/** The replies that a connection has been handed, as "station: text". */
export const repliesAt = (connection: Connection) =>
  connection.heard("message").map(({ from, body }) => `${from}: ${textOf(body)}`);

/** An application that does this with each message on its topic, after thinking for a while. */
export function serve(
  station: Station,
  handle: (message: Notifications["message"], connection: Connection) => void,
  { thinkMs = 0, application }: { thinkMs?: number; application?: string } = {},
): Connection {
  const connection = station.connect(application);
  connection.onNotification = (notification) => {
    connection.notifications.push(notification);
    if (notification.method === "message") station.time.after(thinkMs, () => handle(notification.params, connection));
  };
  connection.request("consume", { topic: "fuel" });
  return connection;
}

export const shout = ({ id, body }: Notifications["message"], connection: Connection) =>
  connection.request("reply", { id, body: bodyOf(textOf(body).toUpperCase()) });
