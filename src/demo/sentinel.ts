import { setTimeout as sleep } from "node:timers/promises";
import { controlAgent, hostAgents, type AgentKind } from "../client/index.js";
import { confirm } from "./confirm.js";
import type { GatewayProcess } from "./gateway-process.js";

const VEHICLES = { hq: 2, alpha: 7 };
const THRESHOLD = { first: 10, lowered: 5 };
const POLL_MS = 50;

type Say = (line: string) => Promise<void>;

/** The scene waits for no multicast event to cross the channel, which may lose it. */
export async function moveSentinel(hq: GatewayProcess, alpha: GatewayProcess, say: Say): Promise<void> {
  const kinds = [sentinelKind(say)];
  // Its hosts end with their clients, and an interrupted demo has its own last word.
  const options = { onError: (): void => undefined };
  const alerts = alpha.client.listen("duty-officer", { types: ["sentinel.alert"] });
  const [home] = await Promise.all([hostAgents(hq.client, kinds, options), alerts.ready]);
  await say(`hq starts a sentinel that looks here, then watches at alpha for ${THRESHOLD.first} vehicles.`);
  const start = { params: { threshold: THRESHOLD.first }, itinerary: Object.keys(VEHICLES) };
  const name = await home.start("sentinel", "bridge", start);
  while ((await hq.client.locate(name)).station !== alpha.name) await sleep(POLL_MS);
  await say(`${name} has left hq. In mid-move, hq lowers its threshold to ${THRESHOLD.lowered}.`);
  const [{ obeyed }] = await Promise.all([
    controlAgent(hq.client, name).retask({ threshold: THRESHOLD.lowered }),
    hostAgents(alpha.client, kinds, options),
  ]);
  confirm(obeyed, "the sentinel obeyed");
  await say(`${name} acknowledges from alpha.`);
  for await (const alert of alerts) {
    confirm(alert.station === alpha.name && alert.body === VEHICLES.alpha, "the first alert came from alpha");
    return say(`Alert to alpha's duty officer: ${VEHICLES.alpha} vehicles.`);
  }
}

function sentinelKind(say: Say): AgentKind<{ threshold: number }> {
  return {
    name: "sentinel",
    async task(agent) {
      if (agent.station === "hq") return say(`${agent.name} counts ${VEHICLES.hq} vehicles at hq.`);
      while (VEHICLES.alpha < agent.params.threshold) await agent.sleep(POLL_MS);
      await agent.emit("sentinel.alert", VEHICLES.alpha, { stations: [] });
    },
  };
}
