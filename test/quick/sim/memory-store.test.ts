import { expect, test } from "vitest";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { MemoryStore } from "../../../src/store/memory-store.js";

const bytes = (text: string) => Buffer.from(text);
const read = (store: MemoryStore, key: string) => store.transact((tx) => tx.get(key)?.toString());

test("ranges agree with a sorted list through thousands of puts, deletes and rollbacks", () => {
  const store = new MemoryStore();
  const random = new SeededRandom(1);
  const key = () => `k${random.integer(0, 4000)}`;
  let model = new Set<string>();
  for (let round = 0; round < 200; round++) {
    const next = new Set(model);
    const staged = store.stage((tx) => {
      for (let change = 0; change < 100; change++) {
        const chosen = key();
        if (random.chance(round < 100 ? 0.8 : 0.05)) tx.put(next.add(chosen) && chosen, bytes(chosen));
        else if (next.delete(chosen)) tx.delete(chosen);
      }
      const [start, end, limit] = [key(), key(), random.integer(0, 1500)];
      const expected = [...next].sort().filter((held) => held >= start && held < end);
      expect(tx.keys(start, end, limit)).toEqual(expected.slice(0, limit));
      expect(tx.keys(start, end, limit, true)).toEqual(expected.toReversed().slice(0, limit));
    });
    if (round % 5 === 0) staged.rollBack();
    else [model] = [next, staged.commit()];
  }
  expect([...store.snapshot().keys()].sort()).toEqual([...model].sort());
});

test("a throw undoes the work, and only commits that write are counted", async () => {
  const store = new MemoryStore();
  await store.transact((tx) => tx.put("a", bytes("kept")));
  const failing = store.transact((tx) => {
    tx.put("a", bytes("undone"));
    tx.put("b", bytes("undone"));
    throw new Error("halfway");
  });
  await expect(failing).rejects.toThrow("halfway");
  expect([await read(store, "a"), await read(store, "b")]).toEqual(["kept", undefined]);
  expect(store.writingCommits).toBe(1);
});

test("changing a buffer after a put or a get does not change the store", async () => {
  const store = new MemoryStore();
  const value = bytes("kept");
  await store.transact((tx) => {
    tx.put("a", value);
    value.fill(0);
    tx.get("a")!.fill(0);
  });
  expect(await read(store, "a")).toBe("kept");
});

test("a snapshot leaves out work that is not yet committed, and can be restored", async () => {
  const store = new MemoryStore();
  await store.transact((tx) => tx.put("a", bytes("old")));
  const staged = store.stage((tx) => [tx.delete("a"), tx.put("b", bytes("new"))]);
  const snapshot = store.snapshot();
  staged.commit();
  store.restore(snapshot);
  expect(await store.transact((tx) => tx.keys("a", "z", 10))).toEqual(["a"]);
});

test("a key that LMDB's store would not take is refused", async () => {
  await expect(new MemoryStore().transact((tx) => tx.put("café", bytes("x")))).rejects.toThrow("printable ASCII");
});
