import fc from "fast-check";
import { expect, test } from "vitest";
import { recover, repairSymbol, SYMBOLS } from "../../../protocol/erasure.js";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { check } from "../../rigs/seeds/check.js";
import { hex } from "../../rigs/protocol/hex.js";

const LENGTH = 8;
const ALL_SYMBOLS = [...Array(SYMBOLS).keys()];

function expectRecovery(symbols: number[]): void {
  const random = new SeededRandom(symbols.join());
  const sources = symbols.map(() => random.bytes(LENGTH));
  const heard = sources.map((source, symbol) => (symbols.includes(symbol) ? source : undefined));
  const repairs = symbols
    .filter((symbol) => symbol >= sources.length)
    .map((symbol) => [symbol, repairSymbol(sources, symbol, LENGTH)] as const);
  expect(recover(heard, new Map(repairs)).map(hex)).toEqual(sources.map(hex));
}

test("any k symbols recover a block of k", () => {
  check(fc.property(fc.shuffledSubarray(ALL_SYMBOLS, { minLength: 1, maxLength: SYMBOLS / 2 }), expectRecovery));
});

test("every choice among the first ten symbols recovers its block", () => {
  for (let choice = 1; choice < 2 ** 10; choice++) {
    expectRecovery(ALL_SYMBOLS.slice(0, 10).filter((symbol) => (choice >> symbol) & 1));
  }
});

test("the largest block is recovered from repair symbols alone", () => {
  expectRecovery(ALL_SYMBOLS.slice(SYMBOLS / 2));
});
