import type { Input } from "../engine/base/index.js";

export type CallInput = Extract<Input, { kind: "call" }>;

export const BATCH_INPUTS = 2048;

export const isCall = (input: Input): input is CallInput => input.kind === "call";

/** Calls and frames come from outside the gateway. */
export function groupOf(input: Input): "call" | "frame" | "own" {
  if (input.kind === "link" && input.event.kind === "frame") return "frame";
  return isCall(input) ? "call" : "own";
}

/**
 * How many inputs the next step takes after a fault in the program, so that a second fault shows its cause. A new engine
 * starts on the gateway's own inputs, each call has a step to itself, and frames share one only with frames.
 */
export function carefulBatchSize(inputs: Input[], isFirstStep: boolean): number {
  const group = isFirstStep || !inputs[0] ? "own" : groupOf(inputs[0]);
  if (group === "call") return 1;
  const end = inputs.findIndex((input, at) => at === BATCH_INPUTS || groupOf(input) !== group);
  return end < 0 ? inputs.length : end;
}
