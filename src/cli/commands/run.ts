import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import type { Gateway, GatewayOptions } from "../../gateway/gateway.js";
import { DiskRequired } from "../../home/home-in-memory.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { warn } from "../../terminal/terminal.js";

/** EX_CONFIG. The packaged service is not restarted after it. */
const NEEDS_A_TECHNICIAN = 78;

/**
 * V8's settings for a small box. By default the young generation grows to 32 MB, and the old one to four times what is
 * live. They are set here, and not on Node's command line, so that they hold however the gateway is started.
 */
const SMALL_HEAP = "--semi-space-growth-factor=1 --heap-growing-percent=130";
/** A small young generation is collected often, and handing that work to other threads costs more than it saves. */
const ONE_THREAD = "--no-parallel-scavenge --no-minor-gc-task --no-concurrent-array-buffer-sweeping";
/** The optimising compiler stays off until the code is loaded. Optimising Node's loader would take 13 MB for good. */
const OPTIMISER = { off: "--max-optimized-bytecode-size=0", on: "--max-optimized-bytecode-size=61440" };
/** With V8's default of 920, compiling takes a large share of two cores for the first seconds of a heavy load. */
const LESS_INLINING = "--max-inlined-bytecode-size-cumulative=250";

export async function run(options: GatewayOptions): Promise<void> {
  const stopRequested = once(stopSignal(), "abort");
  const starting = start(options);
  // SIGHUP is handled from now on, because by default it would end a gateway that is still starting.
  process.on("SIGHUP", () => void starting.then((gateway) => gateway.reload()).catch(() => {}));
  try {
    const gateway = await starting;
    await Promise.race([stopRequested, gateway.ended]);
    await gateway.stop();
  } catch (error) {
    if (!(error instanceof DiskRequired)) throw error;
    warn(error.message);
    process.exitCode = NEEDS_A_TECHNICIAN;
  }
}

async function start(options: GatewayOptions): Promise<Gateway> {
  setFlagsFromString(`${SMALL_HEAP} ${ONE_THREAD} ${LESS_INLINING} ${OPTIMISER.off}`);
  const { startGateway } = await import("../../gateway/gateway.js");
  setFlagsFromString(OPTIMISER.on);
  return startGateway(options);
}
