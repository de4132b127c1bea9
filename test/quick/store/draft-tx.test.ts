import { expect, test } from "vitest";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { DraftTx } from "../../../src/store/draft-tx.js";
import { MemoryStore } from "../../../src/store/memory-store.js";

test("a draft reads as a transaction does, changes nothing until it is applied, and then changes the same", async () => {
  const [plain, drafted] = [new MemoryStore(), new MemoryStore()];
  const random = new SeededRandom(1);
  const key = () => `k${random.integer(0, 60)}`;
  for (let round = 0; round < 100; round++) {
    const before = drafted.snapshot();
    const real = plain.stage((tx) =>
      drafted.stage((stored) => {
        const draft = new DraftTx(stored);
        for (let change = 0; change < 30; change++) {
          const [chosen, putting, value] = [key(), random.chance(0.5), Buffer.from(random.bytes(random.integer(0, 2)))];
          for (const each of [tx, draft]) void (putting ? each.put(chosen, value) : each.delete(chosen));
          const [start, end, limit] = [key(), key(), random.pick([0, 1, 2, 9, Infinity])];
          const backwards = random.chance(0.5);
          expect([draft.keys(start, end, limit, backwards), draft.get(start)]).toEqual([
            tx.keys(start, end, limit, backwards),
            tx.get(start),
          ]);
        }
        expect(stored.keys("", "z", Infinity)).toEqual([...before.keys()].sort());
        draft.applyTo(stored);
      }),
    );
    real.commit();
    real.result.commit();
    expect(drafted.snapshot()).toEqual(plain.snapshot());
  }
});
