import { FakeCable } from "./fake-cable.js";

const SIK = {
  FORMAT: 25,
  SERIAL_SPEED: 57,
  AIR_SPEED: 64,
  NETID: 25,
  TXPOWER: 20,
  ECC: 0,
  MAVLINK: 1,
  MIN_FREQ: 915000,
  NUM_CHANNELS: 50,
};
const BUFFER_BYTES = 1024;
const BOOT_MS = 800;
const within = (least: number, most: number) => (value: number) => Math.min(Math.max(value, least), most);
/** It takes and saves any value for these, and runs with another from its next start. */
const AT_BOOT: Record<string, (value: number) => number> = {
  AIR_SPEED: (value) => [2, 4, 8, 16, 19, 24, 32, 48, 64, 96, 128, 192].find((rate) => rate >= value) ?? 250,
  MIN_FREQ: within(868_000, 935_000),
  NUM_CHANNELS: within(1, 50),
};

/** A SiK radio: guard times, echo, no OK after ATI, registers that need saving, and a buffer that overflows. */
export class FakeSik extends FakeCable {
  live: Record<string, number>;
  commands: string[] = [];
  onAir = Buffer.alloc(0);
  overflowed = 0;
  inCommandMode = false;
  rssi = 152;
  /** Stops answering at this command. */
  diesAt: string | undefined;
  forgetsAtBoot = false;
  private line = "";
  private heardAtMs = -Infinity;
  private bootedAtMs = -Infinity;
  private emptyAtMs = 0;
  private guard: NodeJS.Timeout | undefined;

  constructor(public saved: Record<string, number> = SIK) {
    super();
    this.live = { ...saved };
  }

  fromAir(data: Uint8Array | string) {
    if (!this.inCommandMode) this.say(data);
  }

  restart() {
    this.live = Object.fromEntries(
      Object.entries(this.saved).map(([name, value]) => [name, AT_BOOT[name]?.(value) ?? value]),
    );
    this.inCommandMode = false;
    this.bootedAtMs = performance.now() + BOOT_MS;
  }

  protected override receive(data: Uint8Array) {
    const nowMs = performance.now();
    const text = Buffer.from(data).toString("latin1");
    const wasQuiet = nowMs - this.heardAtMs >= 1000;
    this.heardAtMs = nowMs;
    clearTimeout(this.guard);
    if (nowMs < this.bootedAtMs) return;
    if (this.inCommandMode) return [...text].forEach((char) => this.type(char));
    // It has the air for half of the time.
    const byteMs = 16 / this.live.AIR_SPEED!;
    this.emptyAtMs = Math.max(this.emptyAtMs, nowMs) + data.length * byteMs;
    this.overflowed = Math.max(this.overflowed, (this.emptyAtMs - nowMs) / byteMs - BUFFER_BYTES);
    this.onAir = Buffer.concat([this.onAir, data]);
    if (text !== "+++" || !wasQuiet) return;
    this.guard = setTimeout(() => {
      this.inCommandMode = true;
      this.say("OK\r\n");
    }, 1000);
  }

  private type(char: string) {
    this.say(char === "\r" ? "\r\n" : char);
    if (char !== "\r") {
      this.line += char;
      if (this.line.length > 16) [this.inCommandMode, this.line] = [false, ""];
      return;
    }
    const command = this.line;
    this.line = "";
    this.commands.push(command);
    if (command === this.diesAt) return this.restart();
    this.answer(command).forEach((line, index) => setTimeout(() => this.say(`${line}\r\n`), 20 * (index + 1)));
  }

  private answer(command: string): string[] {
    const names = Object.keys(this.live);
    const [, number, value] = /^ATS(\d+)=(\d+)$/.exec(command) ?? [];
    const name = names[Number(number)];
    if (name && name !== "FORMAT" && !(name === "NETID" && Number(value) > 499)) {
      this.live[name] = name === "TXPOWER" ? Math.min(Number(value), 20) : Number(value);
      return ["OK"];
    }
    switch (command) {
      case "ATI":
        return ["SiK 2.2 on HM-TRP"];
      case "ATI5":
        return names.map((name, index) => `S${index}:${name}=${this.live[name]}`);
      case "ATI7":
        return [`L/R RSSI: ${this.rssi}/140  L/R noise: 38/41 pkts: 7  txe=0 rxe=0`];
      case "AT&W":
        if (!this.forgetsAtBoot) this.saved = { ...this.live };
        return ["OK"];
      case "ATZ":
        this.restart();
        return [];
      case "ATO":
        this.inCommandMode = false;
        return [];
      default:
        return ["ERROR"];
    }
  }
}
