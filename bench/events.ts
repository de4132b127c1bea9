import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../dist/src/client/index.js";
import { withGateways } from "./gateways.js";

const LISTENERS = [1, 5, 10, 50, 100];
const HANDLER_MS = 100;
/** As in the paper, the handlers are idle when an event is emitted. */
const INTERVAL_MS = 150;
const WARM_UP = 5;
const EVENTS = 30;
/** Enough to fill the stuck listener's queue, so that it is losing events throughout. */
const BACKLOG = 2000;

/** Milliseconds from each emit at hq to the start of each handler. The first listener is at the far station. */
async function measure(hq: Client, unit: Client, count: number): Promise<number[]> {
  const type = `trial-${count}`;
  const listeners = Array.from({ length: count }, (_, at) =>
    (at % 2 ? hq : unit).listen(`${type}-${at}`, { types: [type] }),
  );
  await Promise.all(listeners.map((listener) => listener.ready));
  const delays: number[] = [];
  const handling = listeners.map(async (listener) => {
    for await (const event of listener) {
      const { round, emittedAt } = event.body as { round: number; emittedAt: number };
      if (round >= WARM_UP) delays.push(performance.now() - emittedAt);
      await sleep(HANDLER_MS);
    }
  });
  for (let round = 0; round < WARM_UP + EVENTS; round++) {
    await hq.emit({ source: "bench", type, body: { round, emittedAt: performance.now() } });
    await sleep(INTERVAL_MS);
  }
  for (let waits = 0; waits < 20 && delays.length < count * EVENTS; waits++) await sleep(INTERVAL_MS);
  await Promise.all([...listeners.map((listener) => listener.close()), ...handling]);
  return delays.sort((a, b) => a - b);
}

/** It hears everything and reads nothing. */
async function addStuckListener(client: Client): Promise<void> {
  await client.listen("stuck", { types: ["*"] }).ready;
  const filler = { source: "filler", type: "filler", body: "", stations: [] };
  await Promise.all(Array.from({ length: BACKLOG }, () => client.emit(filler)));
}

const printRow = (...cells: (string | number)[]): void =>
  console.log(cells.map((cell) => String(cell).padStart(14)).join(""));

export async function benchEvents(): Promise<void> {
  await withGateways(async ({ client: hq }, { client: unit }) => {
    await Promise.all([hq.ping("unit", { timeoutMs: 30_000 }), addStuckListener(hq), addStuckListener(unit)]);
    console.log(
      `Multicast, emit to receipt: two gateways on UDP loopback, ${HANDLER_MS} ms handlers, a stuck listener at each`,
    );
    printRow("listeners", "mean ms", "99% ms", "received", "DEMS best ms");
    for (const count of LISTENERS) {
      const delays = await measure(hq, unit, count);
      const mean = delays.reduce((sum, delay) => sum + delay, 0) / delays.length;
      const slow = delays[Math.floor(0.99 * delays.length)] ?? NaN;
      // The paper calls handlers in turn, so on average half of the others come first.
      printRow(
        count,
        mean.toFixed(1),
        slow.toFixed(1),
        `${delays.length}/${count * EVENTS}`,
        ((count - 1) * HANDLER_MS) / 2,
      );
    }
  });
}
