import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/**
 * Hamlib 4.5's rigctld with a radio. As the real one, it leaves the radio keyed when a client goes, and reports success
 * for a mode that it ignores while keyed.
 */
export class FakeRigctld {
  address = "";
  ptt = 0;
  dcd = 0;
  frequencyHz = 145_000_000;
  mode = "FM";
  passbandHz = 15_000;
  /** As when started with --vfo. */
  wantsVfo = false;
  /** Every line that it has acted on. */
  readonly commands: string[] = [];
  /** Answers that stand in for a command's work, by its first word or its whole line. */
  readonly answers: Record<string, string> = {};
  private hung: (() => void)[] | undefined;
  private readonly clients = new Set<Socket>();
  private readonly server = createServer({ allowHalfOpen: true }, (socket) => this.serve(socket));

  static async start(state: Partial<FakeRigctld> = {}) {
    const fake = Object.assign(new FakeRigctld(), state);
    await fake.listen();
    onTestFinished(() => fake.stop());
    return fake;
  }

  async listen() {
    await once(this.server.listen(Number(this.address.split(":")[1] ?? 0), "127.0.0.1"), "listening");
    this.address = `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  stop() {
    for (const client of this.clients) client.destroy();
    return new Promise<void>((resolve) => this.server.close(() => resolve()));
  }

  hang() {
    this.hung = [];
  }

  /** Each client has a thread of its own, so the oldest connection may well be served last. */
  resume() {
    const waiting = this.hung!;
    this.hung = undefined;
    for (const work of waiting.toReversed()) work();
  }

  private serve(socket: Socket) {
    let unread = "";
    let isWaiting = false;
    const work = () => {
      const lines = unread.split("\n");
      [unread, isWaiting] = [lines.pop()!, false];
      for (const line of lines) socket.write(`${this.answer(line)}\n`);
    };
    this.clients.add(socket.on("error", () => {}).on("end", () => socket.end()));
    socket.on("data", (bytes) => {
      unread += String(bytes);
      if (!this.hung) return work();
      if (!isWaiting) this.hung.push(work);
      isWaiting = true;
    });
  }

  private answer(line: string): string {
    this.commands.push(line);
    const [command, ...values] = line.split(" ") as [string, ...string[]];
    const standIn = this.answers[line] ?? this.answers[command];
    if (standIn !== undefined) return standIn;
    if (command === "\\chk_vfo") return String(Number(this.wantsVfo));
    if (this.wantsVfo && values.shift() !== "currVFO") return "RPRT -1";
    const mode = `${this.mode === "PKTFM" ? "FM-D" : this.mode}\n${this.passbandHz}`;
    const reading = { t: Math.min(this.ptt, 1), f: this.frequencyHz, m: mode, "\\get_dcd": this.dcd }[command];
    if (reading !== undefined) return String(reading);
    if (command === "T") this.ptt = Number(values[0]);
    if (command === "F") this.frequencyHz = Number(values[0]);
    if (command === "M" && !this.ptt)
      [this.mode, this.passbandHz] = [values[0]!, Math.min(Number(values[1]), 3000) || 2400];
    return "RPRT 0";
  }
}
