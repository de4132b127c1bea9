import { randomBytes } from "node:crypto";
import type { Client } from "../dist/src/client/index.js";
import { withGateways } from "./gateways.js";

const BODY_BYTES = 256;
const WINDOW = 1024;
const OUTSTANDING = 4096;
const WARM_UP = 10_000;
const MESSAGES = 60_000;

/** Keeps `outstanding` messages between send and pass until `count` have passed. Returns the seconds taken. */
async function pump(hq: Client, count: number, outstanding: number, bytes: number): Promise<number> {
  const watch = hq.watch({ topic: "bench" });
  await watch.ready;
  const began = performance.now();
  let [sent, passed] = [0, 0];
  const send = (): void => {
    if (sent++ < count) void hq.send({ to: "unit", topic: "bench", body: randomBytes(bytes) });
  };
  for (let first = 0; first < outstanding; first++) send();
  for await (const { recipients } of watch) {
    if (recipients[0]!.status === "fail") throw new Error(`A message failed: ${recipients[0]!.reason}`);
    if (recipients[0]!.status !== "pass") continue;
    if (++passed === count) break;
    send();
  }
  return (performance.now() - began) / 1000;
}

export async function benchThroughput(): Promise<void> {
  await withGateways(async (hq, unit) => {
    const messages = unit.consume("bench", { window: WINDOW });
    const consuming = (async () => {
      for await (const message of messages) void message.pass();
    })();
    await pump(hq, WARM_UP, OUTSTANDING, BODY_BYTES);
    const seconds = await pump(hq, MESSAGES, OUTSTANDING, BODY_BYTES);
    console.log(`UDP loopback, send to pass, sealed and synced, two gateways and the client on this machine`);
    console.log(`  ${BODY_BYTES} bytes, window ${WINDOW}: ${Math.round(MESSAGES / seconds)} messages a second`);
    console.log(`  one at a time: ${((await pump(hq, 500, 1, BODY_BYTES)) * 2).toFixed(1)} ms a message`);
    console.log(`  16 MiB body: ${((3 * 2 ** 24) / 1e6 / (await pump(hq, 3, 1, 2 ** 24))).toFixed(1)} MB/s`);
    await messages.close();
    await consuming;
  });
}
