import { once } from "node:events";
import { DiskRequired } from "../../home/home-in-memory.js";
import { resolveHome } from "../../home/home.js";
import { loadLean } from "../lean-heap.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { warn } from "../../terminal/terminal.js";

/** EX_CONFIG. The packaged service is not restarted after it. */
const NEEDS_A_TECHNICIAN = 78;

export async function run({ home, requireDisk }: { home?: string; requireDisk?: boolean }): Promise<void> {
  const stopRequested = once(stopSignal(), "abort");
  const starting = loadLean(() => import("../../gateway/gateway.js")).then(({ startGateway }) =>
    startGateway({ home: resolveHome(home), requireDisk }),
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
  const gateway = await starting.catch((error: unknown) => {
    if (!(error instanceof DiskRequired)) throw error;
    warn(error.message);
    process.exitCode = NEEDS_A_TECHNICIAN;
  });
  if (!gateway) return;
  await Promise.race([stopRequested, gateway.ended]);
  await gateway.stop();
}
