import { audit } from "../../../src/engine/recovery/audit.js";
import { bodyOf, HOUR, MINUTE, simulate, type SimulationOptions, type Station } from "../../../src/sim/index.js";
import { finish, remainsOf } from "./remains.js";

export interface RoutineOptions extends SimulationOptions {
  /** How many of the hourly rounds there are between two restarts. */
  roundsADay?: number;
  roundMs?: number;
}

export const auditOf = (station: Station) => finish(audit(remainsOf(station.store.snapshot()), station.fill.station));

/** What a store really holds, whatever the engine reckons. */
export function contentsOf({ store }: Station) {
  let bytes = 0;
  const snapshot = store.snapshot();
  for (const [key, value] of snapshot) bytes += key.length + value.length;
  return { records: snapshot.size, bytes };
}

/**
 * Steady work on a 1200 bit/s channel. Each round has a new topic, a new listener that gets an event and is freed, and
 * retained records. Each day the records are forgotten, a report goes to a topic that nobody consumes, and both restart.
 */
export function routine({ roundsADay = 24, roundMs = HOUR, ...options }: RoutineOptions) {
  const sim = simulate(["hq", "alpha"], { radio: { settings: { bitRate: 1200 } }, ...options });
  const { hq, alpha, time, air } = sim;
  const counts = { rounds: 0, passes: 0, marked: 0, unconsumed: 0 };

  async function round() {
    const untilMs = time.nowMs() + roundMs;
    const name = `n${counts.rounds++}`;
    const application = alpha.connect();
    application.onNotification = ({ method, params }) => {
      if (method !== "message" && method !== "event") return;
      counts.passes++;
      counts.marked += Number(params.redelivered);
      application.request("pass", { id: params.id });
    };
    for (const topic of [name, "records"]) await application.call("consume", { topic, window: 8 });
    await application.call("listen", { listener: name, unicastFrom: ["*"] });
    const ids = [
      await hq.send(alpha, "orders", { topic: name }),
      await hq.send(alpha, `row ${name}`, { topic: "records", retain: true }),
      (await hq.call("emit", { source: "ops", type: "command", to: name, body: bodyOf("go") })).id,
    ];
    for (const id of ids) {
      const [recipient] = (await hq.settled(id)).recipients;
      if (recipient!.status !== "pass") throw new Error(`${id} did not pass: ${JSON.stringify(recipient)}`);
    }
    await application.call("unlisten", { listener: name });
    application.close();
    await time.runFor(Math.max(untilMs - time.nowMs(), 0));
  }

  async function restart() {
    await hq.powerCycle(MINUTE);
    await alpha.powerCycle(MINUTE);
  }

  async function day() {
    await hq.send(alpha, "report", { topic: "unconsumed" });
    counts.unconsumed++;
    for (let left = roundsADay; left > 0; left--) await round();
    await hq.call("forget", { topic: "records" });
    await restart();
  }

  /** The share of the channel that is used in so long with no work, restarts included. */
  async function idleUse(forMs: number) {
    const [startMs, usedMs] = [time.nowMs(), air.total().airtimeMs];
    await restart();
    await time.runFor(forMs);
    return (air.total().airtimeMs - usedMs) / (time.nowMs() - startMs);
  }

  return { ...sim, counts, day, idleUse };
}
