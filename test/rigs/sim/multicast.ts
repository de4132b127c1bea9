import { bodyOf, type Station } from "../../../src/sim/index.js";

export const emit = (station: Station, text: string | Uint8Array, more = {}) =>
  station.call("emit", { source: "scout", type: "agent.arrived", body: bodyOf(text), ...more });

export async function listen(station: Station, filter: object = { types: ["*"] }, listener = "monitor") {
  const connection = station.connect();
  await connection.call("listen", { listener, ...filter });
  return connection;
}
