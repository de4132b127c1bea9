import { once } from "node:events";
import { startGateway } from "../../gateway/gateway.js";
import { resolveHome } from "../../gateway/home.js";
import { stopSignal } from "../stop-signal.js";

export async function run({ home }: { home?: string }): Promise<void> {
  const stopRequested = once(stopSignal(), "abort");
  const gateway = await startGateway({ home: resolveHome(home) });
  await Promise.race([stopRequested, gateway.ended]);
  await gateway.stop();
}
