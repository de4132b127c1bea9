import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { createNet } from "../../../protocol/authority.js";
import { formatFill } from "../../../protocol/fill.js";
import { homePaths } from "../../gateway/home.js";
import { examplePlan } from "../sim/example.js";
import { print } from "../text/terminal.js";
import { counted, shellWord } from "../text/units.js";
import { GatewayProcess } from "./gateway-process.js";
import { LOSE_ONE_IN, Modems, RADIO } from "./modems.js";
import { Story } from "./story.js";
import { Unit } from "./unit.js";

const NET = { stations: ["hq", "alpha", "bravo"], groups: { coy: ["alpha", "bravo"] } };
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const GIVE_UP_MS = 120_000;

export async function runDemo(): Promise<void> {
  const demo = new AbortController();
  const aborted = once(demo.signal, "abort");
  // These stay until the end, so that a second Ctrl-C does not cut the cleaning up short.
  const interrupt = (): void => demo.abort(new Error("it was interrupted"));
  for (const signal of SIGNALS) process.on(signal, interrupt);
  const folder = await mkdtemp(join(tmpdir(), "wilco-demo-"));
  const timer = setTimeout(() => demo.abort(new Error(`it was not done in ${GIVE_UP_MS / 1000} s`)), GIVE_UP_MS);
  const modems = new Modems();
  const gatewayOf = (name: string): GatewayProcess => new GatewayProcess(name, join(folder, name), demo);
  const [hq, alpha, bravo] = [gatewayOf("hq"), gatewayOf("alpha"), gatewayOf("bravo")];
  try {
    await writeHomes(folder, modems);
    await print(
      `Three gateways share a simulated radio channel of ${RADIO.bitRate} bit/s that loses 1 frame in ${LOSE_ONE_IN}.`,
    );
    const story = new Story(hq, new Unit(alpha, new Set(["units"])), new Unit(bravo, new Set()));
    await Promise.race([story.tell(), aborted]);
    demo.signal.throwIfAborted();
    await print("", ...epilogue(modems));
  } catch (error) {
    const { message, code } = (demo.signal.aborted ? demo.signal.reason : error) as NodeJS.ErrnoException;
    throw code === "EPIPE" ? error : new Error(`The demo did not finish: ${message}.`, { cause: error });
  } finally {
    clearTimeout(timer);
    demo.abort();
    await Promise.all([hq, alpha, bravo].map((gateway) => gateway.cutPower()));
    modems.close();
    await rm(folder, { recursive: true, force: true });
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}

async function writeHomes(folder: string, modems: Modems): Promise<void> {
  for (const [name, fill] of createNet(NET, randomBytes).fills) {
    const home = join(folder, name);
    const links = { vhf: { profile: "kiss", tcp: await modems.add(name), ...RADIO } };
    await mkdir(home);
    await writeFile(homePaths(home).fill, formatFill(fill), { mode: 0o600 });
    await writeFile(homePaths(home).config, stringify({ links }));
  }
}

function epilogue({ channel }: Modems): string[] {
  const { frames, airBytes, lost, collisions } = channel.total();
  return [
    `The channel carried ${counted(frames, "frame")} in ${airBytes} bytes. Receivers missed ${lost + collisions}.`,
    "",
    'Try next (in a clone of the repository, "npx wilco" runs the command):',
    "  Make a net of your own:    wilco net create net --stations hq,alpha",
    `  Plan one on the simulator: wilco sim ${shellWord(examplePlan())}`,
    "  See every command:         wilco --help",
  ];
}
