import type { Command } from "commander";

export function addTak(program: Command): void {
  void program;
}
