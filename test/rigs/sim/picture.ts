import { bodyOf, textOf, type Station } from "../../../src/sim/index.js";

export const report = (station: Station, text: string | Uint8Array, more = {}) =>
  station.call("emit", { source: "gps", type: "position", replaces: "own", body: bodyOf(text), ...more });

export const valuesAt = async (station: Station) => (await station.call("picture", { limit: 1000 })).values;

/** Each value as "station key text". */
export const pictureAt = async (station: Station) =>
  (await valuesAt(station)).map(({ station, replaces, body }) => `${station} ${replaces} ${textOf(body)}`).sort();
