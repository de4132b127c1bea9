import type { Command } from "commander";

export function addNats(program: Command): void {
  void program;
}
