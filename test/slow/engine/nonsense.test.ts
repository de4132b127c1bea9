import { expect, test } from "vitest";
import { Refusal } from "../../../protocol/api/errors.js";
import { bodyOf, MINUTE, SeededRandom, simulate, type Station, type Verdict } from "../../../src/sim/index.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { Nonsense } from "../../rigs/sim/nonsense.js";
import { Rogue } from "../../rigs/sim/rogue.js";

const ROUNDS = 150;
/** Far more than any run needs, so an engine that wakes itself without end fails instead of hanging the test. */
const MAX_STEPS = 100_000;

function limitSteps(station: Station): void {
  const { store, time } = station;
  const stage = store.stage.bind(store);
  let steps = 0;
  store.stage = (work) => {
    if (++steps === MAX_STEPS) time.abort(new Error(`${station.label} never comes to rest`));
    return stage(work);
  };
}

/** What the applications at hq do meanwhile, so that the nonsense meets messages in every state. */
async function carryOn(hq: Station, random: SeededRandom, sent: string[], seen: string[]): Promise<void> {
  const [ours, theirs] = [random.pick(sent.slice(-4)), random.pick(seen.slice(-6)) ?? "3-000000000000-0"];
  const options = {
    ttlMs: random.pick([undefined, 2000]),
    holdOnExpiry: random.chance(0.5),
    ordered: random.chance(0.7),
    retain: random.chance(0.3),
  };
  const deed = random.pick<() => Promise<unknown>>([
    async () => sent.push(await hq.send("mallory", random.bytes(random.pick([5, 5, 5, 2000])), options)),
    () => hq.call("resend", { id: ours, body: random.pick([undefined, bodyOf(random.bytes(5))]) }),
    () => hq.call("cancel", { id: ours }),
    () => hq.call("replay", { topic: "orders", to: ["mallory"] }),
    () => hq.call("pass", { id: theirs }),
    () => hq.call("fail", { id: theirs, reason: "makes no sense" }),
    () => Promise.all([hq.call("inbox", {}), hq.call("outbox", {}), hq.call("info", {})]),
  ]);
  await deed().catch((error) => {
    if (!(error instanceof Refusal)) throw error;
  });
}

/** Gives the number of nonsensical messages that got as far as the application. */
async function endure(medium: "air" | "lan", seed: number): Promise<number> {
  const sim = simulate(["hq", "alpha", "mallory"], { seed, trace, ...(medium === "lan" && { ip: {} }) });
  const { hq, alpha, mallory, time } = sim;
  const random = new SeededRandom(seed);
  const rogue = new Rogue(mallory, hq, sim[medium]);
  const nonsense = new Nonsense(rogue, random);
  limitSteps(hq);
  const clerk = hq.consume({
    window: 4,
    decide: ({ from }) => (from === "alpha" ? "pass" : random.pick<Verdict>(["pass", "hold", { fail: "no" }])),
  });
  const alphaClerk = alpha.consume();
  const sent = [await hq.send(mallory, "say again")];

  const reports: string[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    if (random.chance(0.5)) rogue.acknowledge();
    rogue.transmit(nonsense.frame());
    const seen = clerk.seen.filter(({ from }) => from === "mallory").map(({ id }) => id);
    await carryOn(hq, random, sent, seen);
    if (round % 50 === 0) reports.push(await alpha.send(hq, `report ${round}`));
    if (random.chance(0.02)) await hq.powerCycle();
    await time.runFor(random.pick([1, 50, 3000]));
  }

  const order = await hq.send(alpha, "carry on");
  expect((await hq.settled(order)).recipients).toMatchObject([{ status: "pass" }]);
  for (const id of reports) expect((await alpha.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
  await time.runFor(MINUTE);
  expect(sim[medium].total().oversize).toBe(0);
  expect(alphaClerk.consumed()).toEqual(["carry on"]);
  const fromAlpha = clerk.applied.filter(({ from }) => from === "alpha").map(({ text }) => text);
  expect([...new Set(fromAlpha)]).toEqual(["report 0", "report 50", "report 100"]);
  return clerk.seen.filter(({ from }) => from === "mallory").length;
}

test.each(["lan", "air"] as const)(
  "a member that talks nonsense on the %s fails no step, and others' messages still pass",
  async (medium) => {
    let handedOver = 0;
    await forSeeds(8, async (seed) => {
      handedOver += await endure(medium, seed);
      return [];
    });
    expect(handedOver).toBeGreaterThan(0);
  },
  timeout,
);
