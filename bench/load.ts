import { randomBytes } from "node:crypto";
import type { Gateway } from "./gateways.js";

export const BODY_BYTES = 256;
export const WINDOW = 1024;
export const OUTSTANDING = 4096;
export const WARM_UP = 10_000;
export const MESSAGES = 60_000;
const SAMPLE_MS = 50;

export interface Measured {
  perSecond: number;
  medianMs: number;
  /** The most anonymous memory of either gateway, in MB. */
  peakMb: number;
}

/** Keeps `outstanding` messages between send and pass until `count` have passed. */
export async function pump(
  hq: Gateway,
  unit: Gateway,
  count: number,
  outstanding = OUTSTANDING,
  bytes = BODY_BYTES,
): Promise<Measured> {
  const [watch, messages] = [hq.client.watch({ topic: "bench" }), unit.client.consume("bench", { window: WINDOW })];
  await Promise.all([watch.ready, messages.ready]);
  const consuming = (async () => {
    for await (const message of messages) void message.pass();
  })();
  let peakMb = 0;
  const sampler = setInterval(() => (peakMb = Math.max(peakMb, hq.memory.anonymous, unit.memory.anonymous)), SAMPLE_MS);
  const pool = randomBytes(count * bytes);
  const sentAtMs: number[] = [];
  const tookMs: number[] = [];
  const send = (): void => {
    if (sentAtMs.length === count) return;
    const at = (sentAtMs.push(performance.now()) - 1) * bytes;
    void hq.client.send({ to: "unit", topic: "bench", body: pool.subarray(at, at + bytes) });
  };
  for (let first = 0; first < outstanding; first++) send();
  for await (const { recipients } of watch) {
    if (recipients[0]!.status === "fail") throw new Error(`A message failed: ${recipients[0]!.reason}`);
    if (recipients[0]!.status !== "pass") continue;
    if (tookMs.push(performance.now() - sentAtMs[tookMs.length]!) === count) break;
    send();
  }
  const perSecond = (1000 * count) / (performance.now() - sentAtMs[0]!);
  clearInterval(sampler);
  await messages.close();
  await consuming;
  return { perSecond, medianMs: tookMs.sort((a, b) => a - b)[count >> 1]!, peakMb };
}

export async function warmRate(hq: Gateway, unit: Gateway): Promise<Measured> {
  await pump(hq, unit, WARM_UP);
  return pump(hq, unit, MESSAGES);
}
