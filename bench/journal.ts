import { randomBytes } from "node:crypto";
import type { JournalQuery } from "../dist/src/client/index.js";
import { withGateways, type Gateway } from "./gateways.js";
import { pump } from "./load.js";

/** The sender writes two entries for each message. */
const MESSAGES = 500_000;
const BODY_BYTES = 64;
const ROUNDS = 5;

export async function benchJournal(): Promise<void> {
  await withGateways(async (hq, unit) => {
    for (let round = 0; round < ROUNDS; round++) {
      await pump(hq, unit, MESSAGES / ROUNDS, undefined, BODY_BYTES);
      await hq.client.send({ to: "absent", topic: "rare", body: randomBytes(BODY_BYTES) });
    }
    const { usedBytes } = (await hq.client.info()).store.journal!;
    console.log(
      `A journal of ${MESSAGES} messages of ${BODY_BYTES} bytes and their verdicts, in ${Math.round(usedBytes / 2 ** 20)} MiB`,
    );
    await hq.stop();
    await hq.start();
    await read(hq, "all, in pages of 1,000", { limit: 1000 });
    await read(hq, "a rare topic", { topic: "rare" });
    await read(hq, "a rare station, newest first", { station: "absent", newestFirst: true });
    await read(hq, "one message", { id: (await hq.client.journal({ limit: 1 })).entries[0]!.id });
  });
}

async function read({ client }: Gateway, what: string, query: JournalQuery): Promise<void> {
  const tookMs: number[] = [];
  let [count, after] = [0, undefined as string | undefined];
  do {
    const beganAtMs = performance.now();
    const { entries, next } = await client.journal({ ...query, after });
    tookMs.push(performance.now() - beganAtMs);
    [count, after] = [count + entries.length, next];
  } while (after !== undefined);
  tookMs.sort((a, b) => a - b);
  const [median, slowest] = [tookMs[tookMs.length >> 1]!, tookMs.at(-1)!].map((ms) => ms.toFixed(0));
  console.log(
    `  ${what}: ${count} entries in ${tookMs.length} pages, a median of ${median} ms and at most ${slowest} ms`,
  );
}
