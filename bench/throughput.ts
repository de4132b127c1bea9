import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { withGateways } from "./gateways.js";
import { jetStreamRate } from "./jetstream.js";
import { BODY_BYTES, pump, warmRate, WINDOW } from "./load.js";

const SETTLE_MS = 15_000;
const LARGE_BYTES = 2 ** 24;

export async function benchThroughput(): Promise<void> {
  console.log("UDP loopback, send to pass, sealed and synced, two gateways and the client on this machine");
  await withGateways(async (hq, unit) => {
    await sleep(SETTLE_MS);
    console.log(`  idle: ${hq.memory.resident} MB resident`);
    const { perSecond, peakMb } = await warmRate(hq, unit);
    console.log(
      `  ${BODY_BYTES} bytes, window ${WINDOW}: ${Math.round(perSecond)} messages a second, ${peakMb} MB anonymous`,
    );
    console.log(`  one at a time: a median of ${(await pump(hq, unit, 500, 1)).medianMs.toFixed(1)} ms`);
  });
  const { perSecond: asApplication } = await withGateways(warmRate, { application: "bench" });
  console.log(`  the same on an application's sockets: ${Math.round(asApplication)} messages a second`);
  await withGateways(async (hq, unit) => {
    await pump(hq, unit, 1, 1, LARGE_BYTES);
    // V8 is still compiling during the first few.
    for (const which of ["2 to 6", "7 to 11"]) {
      const { perSecond, peakMb } = await pump(hq, unit, 5, 1, LARGE_BYTES);
      const megabytes = ((perSecond * LARGE_BYTES) / 1e6).toFixed(1);
      console.log(`  16 MiB bodies ${which}: ${megabytes} MB/s, ${peakMb} MB anonymous`);
    }
  });
  await withSlowSync(async (env) => {
    await withGateways(
      async (hq, unit) => {
        const [{ perSecond }, { medianMs }] = [await warmRate(hq, unit), await pump(hq, unit, 20, 1)];
        console.log(
          `  10 ms added to each sync: ${Math.round(perSecond)} messages a second, or ${Math.round(medianMs)} ms for one`,
        );
      },
      { env },
    );
  });
  console.log(
    `  NATS JetStream, one server, which neither syncs nor seals: ${Math.round(await jetStreamRate())} messages a second`,
  );
}

async function withSlowSync(work: (env: Record<string, string>) => Promise<void>): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), "wilco-bench-"));
  const library = join(dir, "slow-sync.so");
  try {
    execFileSync("cc", ["-shared", "-fPIC", "-o", library, fileURLToPath(new URL("slow-sync.c", import.meta.url))]);
    await work({ LD_PRELOAD: library });
  } finally {
    rmSync(dir, { recursive: true });
  }
}
