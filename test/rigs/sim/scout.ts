import { bodyOf, simulate, textOf, type Connection, type Station } from "../../../src/sim/index.js";

export const net = () => simulate(["hq", "alpha", "bravo"], { ip: {} });
export const command = async (from: Station, text: string, more = {}) =>
  (await from.call("emit", { source: "boss", type: "command.control", to: "scout", body: bodyOf(text), ...more })).id;
export const texts = (connection: Connection) => connection.heard("event").map(({ body }) => textOf(body));

export async function listen(station: Station, more = {}, passing = true) {
  const connection = station.connect();
  connection.onNotification = (notification) => {
    connection.notifications.push(notification);
    if (passing && notification.method === "event") connection.request("pass", { id: notification.params.id });
  };
  return Object.assign(connection, {
    answer: await connection.call("listen", { listener: "scout", unicastFrom: ["*"], ...more }),
  });
}
