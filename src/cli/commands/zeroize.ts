import { existsSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../client/index.js";
import { fileError } from "../../common/files.js";
import { lockHome } from "../../home/home-lock.js";
import { homePaths } from "../../home/home.js";
import { zeroizeHome } from "../../home/zeroize.js";
import { oneLine, print } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";

const PATIENCE_MS = 5000;

export async function zeroize({ home, yes }: StationOptions & { yes?: boolean }): Promise<void> {
  const { fill, config } = homePaths(home);
  if (!existsSync(fill) && !existsSync(config)) {
    throw new Error(`${home} is not a station's home, so nothing was destroyed. Check --home.`);
  }
  if (!yes) await confirm(home);
  if (!(await askGateway(home))) await zeroizeFiles(home);
  await print(
    `The keys and messages in ${home} are destroyed. Tell the net's authority to remove or replace this station.`,
  );
}

async function confirm(home: string): Promise<void> {
  if (!process.stdin.isTTY)
    throw new Error(`This destroys the keys and messages in ${home} for good. To go on, add --yes.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const question = terminal.question(`Destroy the keys and messages in ${oneLine(home)} for good? Type yes: `);
  const answer = await Promise.race([question.catch(() => ""), closed]);
  terminal.close();
  if (answer.trim().toLowerCase() !== "yes") throw new Error("Nothing was destroyed.");
}

/** Whether a running gateway did it. */
async function askGateway(home: string): Promise<boolean> {
  const client = await connect({ home, admin: true, reconnectForMs: 0 }).catch(() => undefined);
  if (!client) return false;
  const done = client.zeroize().then(() => true);
  const answered = await Promise.race([done, sleep(PATIENCE_MS, false, { ref: false })]).catch(() => false);
  void client.close();
  return answered;
}

/** Neither a hung gateway nor a full disk may keep the keys alive, so this goes on without the lock. */
async function zeroizeFiles(home: string): Promise<void> {
  const lock = await lockHome(home).catch(() => undefined);
  try {
    zeroizeHome(home);
  } catch (error) {
    const advice = "Run it as the user who owns that folder, or destroy the disk.";
    throw fileError(`The keys in ${home} may not all be destroyed`, error, advice);
  } finally {
    await lock?.release();
  }
  if (!lock)
    throw new Error("The files are destroyed, but a gateway may still have the keys in memory. Cut the power.");
}
