import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { startGateway } from "../../gateway/gateway.js";
import { resolveHome } from "../../gateway/home.js";
import { stopSignal } from "../stop-signal.js";

export async function run({ home }: { home?: string }): Promise<void> {
  // Left to itself, V8 lets the heap grow to four times what is live before it collects, which a small box cannot spare.
  setFlagsFromString("--heap-growing-percent=25");
  const stopRequested = once(stopSignal(), "abort");
  const starting = startGateway({ home: resolveHome(home) });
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
