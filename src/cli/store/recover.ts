import { existsSync } from "node:fs";
import { join } from "node:path";
import { readFill } from "../../home/fill-file.js";
import { lockHome } from "../../home/home-lock.js";
import { homePaths } from "../../home/home.js";
import { recoverStore } from "../../store/recover-store.js";
import { withTimerLine } from "../../terminal/live-line.js";
import { print, printJson } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";

export async function recover({ home, json }: StationOptions): Promise<void> {
  const { store, fill: fillFile } = homePaths(home);
  const fill = readFill(fillFile);
  if (!existsSync(join(store, "data.mdb")))
    throw new Error(`There is no store at ${store}. The gateway makes one at its first start.`);
  const lock = await lockHome(home, `A gateway is running on ${home}. Stop it, then recover the store.`);
  const recovery = recoverStore(store, fill, { compare: true }).finally(() => lock.release());
  const damage = await withTimerLine(() => "Reading the store", recovery);
  if (json) return printJson({ recovered: damage !== undefined, damage });
  if (!damage) return print("The store is whole, and was left as it is.");
  await print(damage.text, `The damaged store is now ${damage.setAside}.`);
}
