import { bodyOf, simulate, type Connection, type SimulationOptions } from "../../../src/sim/index.js";

export const VENDORS = {
  fires: { topics: ["fires", "fires.*"], events: ["fires/*"], precedence: "flash" },
  supply: { topics: ["supply", "supply.*"], events: ["supply/*"] },
};

/** Two stations, each with both vendors' applications. */
export function vendors(grants: Record<string, object> = VENDORS, options: SimulationOptions = { ip: {} }) {
  const sim = simulate(["hq", "alpha"], options);
  for (const station of [sim.hq, sim.alpha]) station.grant(grants);
  return sim;
}

export const emit = (connection: Connection, source: string, text: string, more = {}) =>
  connection.call("emit", { source, type: "report", body: bodyOf(text), ...more });

/** The code of a call's refusal, or "ok". */
export const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => "ok",
    (error) => error.code ?? error.message,
  );
