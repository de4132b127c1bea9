import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { withGateways } from "./gateways.js";
import { BODY_BYTES, OUTSTANDING, warmRate } from "./load.js";

const BACKLOGS = [0, 100_000, 1_000_000];
const SETTLE_MS = 3000;

export async function benchBacklog(): Promise<void> {
  console.log(`Messages of ${BODY_BYTES} bytes waiting for an absent station, then a SIGKILL and a start`);
  await withGateways(async (hq, unit) => {
    let waiting = 0;
    const fill = async (count: number): Promise<void> => {
      for (; waiting < count;) {
        waiting++;
        await hq.client.send({ to: "absent", topic: "backlog", body: randomBytes(BODY_BYTES) });
      }
    };
    for (const count of BACKLOGS) {
      await Promise.all(Array.from({ length: OUTSTANDING }, () => fill(count)));
      await hq.stop("SIGKILL");
      const beganAtMs = performance.now();
      await hq.start();
      const seconds = (performance.now() - beganAtMs) / 1000;
      await sleep(SETTLE_MS);
      const { anonymous } = hq.memory;
      const heap = await hq.heap();
      const { outbox } = (await hq.client.info()).queues;
      const { perSecond } = await warmRate(hq, unit);
      console.log(
        `  ${outbox}: ready in ${seconds.toFixed(2)} s, ${heap.toFixed(1)} MB of heap, ${anonymous} MB anonymous, ` +
          `${Math.round(perSecond)} other messages a second`,
      );
    }
  });
}
