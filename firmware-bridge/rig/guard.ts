import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { LinkError } from "../link/link-error.js";
import { parseAddress } from "../settings/address.js";
import type { Rigctld } from "./rigctld.js";

const RENEW_MS = 500;
/** A gateway that has not renewed its "1" for this long has hung. */
const HUNG_MS = 4000;
/** The child tries for no longer, because the service cannot start again until it has ended. */
const TRY_MS = 10_000;

// The child's script. It reads "1" while the radio may be keyed, and "0" once it is not. If its input ends or stops after
// a "1", it writes the order to unkey twice. First on descriptor 3, the gateway's own connection, so that the order comes
// after any order to key that rigctld has yet to read. Then on a new connection, until rigctld confirms it.
const SCRIPT = `
  const [host, port, order] = process.argv.slice(1);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  let keyed = false, timer;
  function confirm() {
    const socket = require("node:net").connect(port, host).on("error", () => {}).setTimeout(2000, () => socket.destroy());
    socket.on("data", (answer) => (/^RPRT 0/.test(answer) ? process.exit() : socket.destroy()));
    socket.on("close", () => setTimeout(confirm, 200)).write(order);
  }
  function end() {
    if (!keyed) process.exit();
    clearTimeout(timer);
    process.stdin.destroy();
    try { require("node:fs").writeSync(3, order); } catch {}
    setTimeout(process.exit, ${TRY_MS});
    confirm();
  }
  process.stdin.on("end", end).on("error", end).on("data", (states) => {
    keyed = String(states).endsWith("1");
    clearTimeout(timer);
    if (keyed) timer = setTimeout(end, ${HUNG_MS});
  });
  require("node:fs").writeSync(1, "ready");`;

/** A child process that unkeys the radio if this process dies or hangs. rigctld itself leaves it keyed. */
export class Guard {
  private renewal: NodeJS.Timeout | undefined;

  private constructor(
    private readonly child: ChildProcess,
    private readonly hung: () => void,
  ) {}

  static async start(server: Rigctld, lost: (error: LinkError) => void): Promise<Guard> {
    const { host, port } = parseAddress(server.address)!;
    const child = spawn(process.execPath, ["--eval", SCRIPT, "--", host, `${port}`, server.line("T", 0)], {
      stdio: ["pipe", "pipe", "ignore", server.socket],
      // A signal to this process's group must not reach it.
      detached: true,
      env: {},
    });
    // Node stops reading a socket that it has given to a child.
    server.socket.resume();
    const guard = `The process that guards ${server.name} against a stuck transmitter`;
    const gone = new LinkError("stalled", `${guard} has ended, or did not start. Check that the box has free memory.`);
    const hung = new LinkError("stalled", `${guard} ended a burst, because the gateway hung. Check the box's load.`);
    const ended = new Promise<never>((_, reject) =>
      child.on("error", () => reject(gone)).on("exit", () => reject(gone)),
    );
    ended.catch(lost);
    child.stdin?.on("error", () => {});
    await (child.stdout ? Promise.race([once(child.stdout, "data"), ended]) : ended);
    return new Guard(child, () => lost(hung));
  }

  /** Comes before the order to key, and after the radio has confirmed that it is unkeyed. */
  watch(mayBeKeyed: boolean): void {
    clearInterval(this.renewal);
    let toldAtMs = performance.now();
    const tell = (): void => {
      // The child has then given its order, whose answer would be taken for a fault of rigctld.
      if (performance.now() - toldAtMs >= HUNG_MS) this.hung();
      toldAtMs = performance.now();
      this.child.stdin!.write(mayBeKeyed ? "1" : "0");
    };
    tell();
    if (mayBeKeyed) this.renewal = setInterval(tell, RENEW_MS);
  }

  /** If the radio may be keyed, the child goes on trying to unkey it. */
  close(): void {
    clearInterval(this.renewal);
    this.child.stdin!.end();
    this.child.stdout!.destroy();
    this.child.unref();
  }
}
