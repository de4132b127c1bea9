import { once } from "node:events";
import { resolveHome } from "../../gateway/home.js";
import { loadLean } from "../lean-heap.js";
import { stopSignal } from "../stop-signal.js";

export async function run({ home }: { home?: string }): Promise<void> {
  const stopRequested = once(stopSignal(), "abort");
  const starting = loadLean(() => import("../../gateway/gateway.js")).then(({ startGateway }) =>
    startGateway({ home: resolveHome(home) }),
  );
  // Also while it starts, when the signal would otherwise end the process.
  process.on(
    "SIGHUP",
    () =>
      void starting.then(
        (gateway) => gateway.reload(),
        () => {},
      ),
  );
  const gateway = await starting;
  await Promise.race([stopRequested, gateway.ended]);
  await gateway.stop();
}
