import { bodyOf, HOUR, MINUTE, SECOND, simulate, type SimulationOptions } from "../../../src/sim/index.js";
import { serve } from "../sim/requests.js";

const PASS_AFTER_SEND_MS = 50;
const TRANSPARENT = { profile: "transparent" };

export const CHANNELS: Record<string, SimulationOptions["radio"]> = {
  "KISS, 9600 bit/s": {},
  "KISS, 1200 bit/s": { settings: { bitRate: 1200, keyUpMs: 300, mtu: 256 } },
  "KISS, 64000 bit/s": { settings: { bitRate: 64_000, keyUpMs: 20 } },
  "KISS, MTU 64": { settings: { mtu: 64 } },
  "transparent, 9600 bit/s": TRANSPARENT,
  "transparent, 1200 bit/s": { ...TRANSPARENT, settings: { bitRate: 1200, keyUpMs: 300 } },
  "transparent, 75 bit/s": { ...TRANSPARENT, settings: { bitRate: 75, blockMs: 4800, keyUpMs: 4800 } },
};

export interface RoundTrip {
  /** At both stations, until the channel is quiet again. */
  keyUps: number;
  airBytes: number;
  /** Until the requester has the reply. */
  seconds: number;
}

/** Requests and replies of 64 random bytes, one at a time. The first is the first message that the stations exchange. */
export async function roundTrips(
  count: number,
  thinkMs: number,
  options: SimulationOptions,
  method: "request" | "send" = "request",
): Promise<RoundTrip[]> {
  const { hq, alpha, air, time, world } = simulate(["hq", "alpha"], options);
  const body = () => bodyOf(world.random.bytes(64));
  const replyIds: string[] = [];
  serve(
    alpha,
    ({ id }, connection) => {
      if (method === "request")
        return connection.request("reply", { id, body: body() }, ({ result }) => replyIds.push(result!.id));
      connection.request("send", { to: ["hq"], topic: "fuel", replyTo: id, body: body() }, ({ result }) => {
        replyIds.push(result!.id);
        time.after(PASS_AFTER_SEND_MS, () => connection.request("pass", { id }));
      });
    },
    { thinkMs },
  );
  const requester = hq.connect();
  if (method === "send") await requester.call("consume", { topic: "fuel" });
  const replies: string[] = [];
  requester.onNotification = (notification) => {
    if (notification.method !== "message") return;
    const { params } = notification;
    replies.push(params.replyTo!);
    time.after(thinkMs, () => requester.request("pass", { id: params.id }));
  };
  // Beacons are by then hours apart, so none is counted.
  await time.runFor(9 * HOUR);
  const results: RoundTrip[] = [];
  while (results.length < count) {
    const [before, beganMs] = [air.total(), time.nowMs()];
    const { id } = await requester.call(method, { to: ["alpha"], topic: "fuel", body: body() });
    await time.runUntil(() => replies.includes(id), 10 * MINUTE);
    const tookMs = time.nowMs() - beganMs;
    await time.runFor(20 * SECOND + 2 * tookMs);
    const statuses = [await hq.statusOf(id), await alpha.statusOf(replyIds.at(-1)!)];
    if (statuses.some(({ status }) => status !== "pass")) throw new Error(`Not passed: ${JSON.stringify(statuses)}`);
    const { bursts, airBytes } = air.total();
    results.push({ keyUps: bursts - before.bursts, airBytes: airBytes - before.airBytes, seconds: tookMs / SECOND });
  }
  return results;
}
