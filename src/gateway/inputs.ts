import { ensureIn, sum, type Input } from "../engine/base/index.js";

/** What one application may have in the line at once, and all of them together. A short call costs 1. */
const MAX_COST = { each: 1024, all: 4096 };
/** While an application has more than this beside the line, a connection that closes loses its calls there. */
const MAX_COST_LEFT_BEHIND = 8192;
const LISTING_COST = 128;
const BODY_BYTES_A_COST = 16 * 1024;

interface Side {
  /** Its inputs that wait for room in the line, from `first` on. */
  waiting: Input[];
  first: number;
  waitingCost: number;
  /** The cost of its inputs that are in the line. */
  cost: number;
}

function costOf(input: Input): number {
  if (input.kind !== "call") return 1;
  const { method, params } = input.call;
  if ("limit" in params || method === "info" || method === "roster") return LISTING_COST;
  if (method === "retained" || method === "consume" || method === "listen") return LISTING_COST / 4;
  return 1 + ("body" in params && params.body ? Math.floor(params.body.bytes.length / BODY_BYTES_A_COST) : 0);
}

/** Nothing else bounds what closed connections leave behind, since they no longer count towards their socket's limits. */
function dropCalls(side: Side, connection: number): void {
  side.waiting = side.waiting
    .slice(side.first)
    .filter((input) => input.kind !== "call" || input.caller.connection !== connection);
  side.first = 0;
  side.waitingCost = sum(side.waiting.map(costOf));
}

/**
 * The inputs that wait for a step. Only a few of each application's stand in the line, and the rest wait beside it. So
 * a flood of calls neither delays another's for long, nor fills the line until frames are dropped.
 */
export class Inputs {
  readonly line: Input[] = [];
  private readonly sides = new Map<string, Side>();
  private readonly sideOf = new Map<Input, Side>();

  /** One application's inputs keep their order. */
  push(input: Input, application?: string): void {
    if (application === undefined) return void this.line.push(input);
    const side = ensureIn(this.sides, application, () => ({ waiting: [], first: 0, waitingCost: 0, cost: 0 }));
    if (input.kind === "closed" && side.waitingCost > MAX_COST_LEFT_BEHIND) dropCalls(side, input.connection);
    side.waiting.push(input);
    side.waitingCost += costOf(input);
    this.admit(side);
  }

  take(count: number): Input[] {
    const batch = this.line.splice(0, count);
    if (this.sides.size === 0) return batch;
    for (const input of batch) {
      const side = this.sideOf.get(input);
      if (side) side.cost -= costOf(input);
      this.sideOf.delete(input);
    }
    for (const [application, side] of this.sides) {
      this.admit(side);
      if (side.cost === 0) this.sides.delete(application);
    }
    return batch;
  }

  /** Takes every input, in an order that each connection's keep. */
  takeAll(): Input[] {
    const beside = [...this.sides.values()].flatMap(({ waiting, first }) => waiting.slice(first));
    this.sides.clear();
    this.sideOf.clear();
    return this.line.splice(0).concat(beside);
  }

  private admit(side: Side): void {
    const maxCost = Math.min(MAX_COST.each, MAX_COST.all / this.sides.size);
    while (side.first < side.waiting.length && side.cost < maxCost) {
      const input = side.waiting[side.first++]!;
      const cost = costOf(input);
      side.cost += cost;
      side.waitingCost -= cost;
      this.sideOf.set(input, side);
      this.line.push(input);
    }
    if (2 * side.first < side.waiting.length) return;
    side.waiting.splice(0, side.first);
    side.first = 0;
  }
}
