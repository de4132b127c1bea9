import { once } from "node:events";
import { createServer, type AddressInfo, type Server, type Socket } from "node:net";
import { onTestFinished } from "../system/side-by-side.js";

/** Bytes, and milliseconds with a leader of 240, as measured on ardopcf 1.0.4.1.3. */
const FRAMES: Record<string, [number, number]> = {
  "4FSK.500.100": [64, 3810],
  "4PSK.500.100": [128, 4460],
  "4PSK.2000.100": [512, 4460],
  "4FSK.2000.600S": [200, 2176],
};
const PLAIN = ["LISTEN", "ENABLEPINGACK", "FECID", "FECREPEATS", "LEADER", "TRAILER", "ARQBW", "BUSYDET"];
const ID_AFTER_MS = 540_000;

export function ardopData(tag: string, data: Uint8Array) {
  const message = Buffer.concat([Buffer.alloc(2), Buffer.from(tag), data]);
  message.writeUInt16BE(message.length - 2);
  return message;
}

/** ardopcf as its host sees it. It shares no code with the driver. Modems that are given the same `air` hear each other. */
export class FakeArdop {
  toCommandPort: (bytes: Uint8Array) => void = () => {};
  toDataPort: (bytes: Uint8Array) => void = () => {};
  closePorts = () => {};
  readonly settings: Record<string, string> = {
    PROTOCOLMODE: "ARQ",
    FECMODE: "4FSK.500.100",
    LEADER: "240",
    LISTEN: "TRUE",
    ENABLEPINGACK: "TRUE",
  };
  /** A command that it does not know. */
  refuses: string | undefined;
  /** Another host has connected, and this one is neither read nor told anything. */
  takenOver = false;
  /** It keys the radio through a port of its own, and gives its host no orders. */
  keysItself = false;
  /** What becomes of the next frames that it hears. */
  readonly fates: ("good" | "missed" | "damaged")[] = [];
  readonly commands: string[] = [];
  readonly faults: string[] = [];
  /** The bytes in each frame that it has keyed up for, or "ID". */
  readonly transmitted: (number | "ID")[] = [];
  state = "DISC";
  isKeyed = false;
  private buffer = Buffer.alloc(0);
  private typed = "";
  private written = Buffer.alloc(0);
  /** From the pause before a frame until the frame's end, it reads neither port. */
  private unread: (() => void)[] | undefined;
  private isAborted = false;
  private isOdd = false;
  private lastPassedUp = "";
  private failed: Buffer | undefined;
  private idTimer: NodeJS.Timeout | undefined;
  private readonly timers = new Set<NodeJS.Timeout>();

  constructor(private readonly air: FakeArdop[] = []) {
    air.push(this);
  }

  say(line: string) {
    if (!this.takenOver) this.toCommandPort(Buffer.from(`${line}\r`));
  }

  fromCommandPort(bytes: Uint8Array) {
    if (this.takenOver) return;
    if (this.unread) return void this.unread.push(() => this.fromCommandPort(bytes));
    const lines = (this.typed + Buffer.from(bytes).toString()).split("\r");
    this.typed = lines.pop()!;
    for (const line of lines) this.obey(line.toUpperCase());
  }

  fromDataPort(bytes: Uint8Array) {
    if (this.takenOver) return;
    if (this.unread) return void this.unread.push(() => this.fromDataPort(bytes));
    this.written = Buffer.concat([this.written, bytes]);
    while (this.written.length > 2 && this.written.length >= 2 + this.written.readUInt16BE()) {
      const end = 2 + this.written.readUInt16BE();
      this.keep(Buffer.concat([this.buffer, this.written.subarray(2, end)]));
      this.written = this.written.subarray(end);
    }
  }

  quit() {
    for (const timer of this.timers) clearTimeout(timer);
    this.closePorts();
  }

  private obey(line: string) {
    this.commands.push(line);
    const [word = "", value] = line.split(" ");
    if (word === this.refuses) return this.fault(`CMD ${word} not recoginized`);
    if (word === "VERSION") return this.say("VERSION ardopcf_1.0.4.1.3");
    if (word === "STATE") return this.say(`STATE ${this.state}`);
    if (word === "FECSEND") return this.start();
    if (word === "INITIALIZE" || word === "PURGEBUFFER") {
      this.keep(Buffer.alloc(0));
      return this.say(word);
    }
    if (word === "ABORT") {
      this.isAborted = true;
      this.say(word);
      return this.state === "FECSEND" || this.next();
    }
    const isKnown = word === "FECMODE" ? value! in FRAMES : [...PLAIN, "MYCALL", "PROTOCOLMODE"].includes(word);
    if (!isKnown) return this.fault(`Syntax Err: ${line}`);
    this.settings[word] = value!;
    this.say(`${word} now ${value}`);
    if (word === "PROTOCOLMODE") this.enter("DISC");
  }

  private fault(text: string) {
    this.faults.push(text);
    this.say(`FAULT ${text}`);
  }

  /** It does not wait for a clear channel, even while it is receiving. */
  private start() {
    if (!this.settings.MYCALL) return this.fault("MYCALL not set");
    if (this.state !== "FECSEND") {
      if (this.buffer.length === 0) return this.fault("StartFEC failed for FECSEND TRUE.");
      this.isAborted = false;
      this.enter("FECSEND");
      this.after(10, () => this.next());
    }
    this.say("FECSEND now TRUE");
  }

  private next() {
    if (this.isAborted || this.buffer.length === 0) {
      if (this.isAborted) this.keep(Buffer.alloc(0));
      this.isAborted = false;
      this.enter("DISC");
      return this.key(false);
    }
    const [bytes, ms] = FRAMES[this.settings.FECMODE!]!;
    const data = this.buffer.subarray(0, bytes);
    this.unread = [];
    this.after(430, () => {
      this.keep(this.buffer.subarray(data.length));
      this.isOdd = !this.isOdd;
      const keyedMs = ms + Number(this.settings.LEADER) - 240;
      for (const other of this.air) if (other !== this) other.receive(data, this.isOdd, keyedMs);
      this.play(data.length, keyedMs);
      this.idTimer ??= this.after(ID_AFTER_MS, () => this.identify());
    });
  }

  /** No setting stops this. */
  private identify(): void {
    if (this.state !== "DISC") return void this.after(1000, () => this.identify());
    this.idTimer = undefined;
    this.passUp("IDF", Buffer.from(` ${this.settings.MYCALL}:[] `));
    this.play("ID", 1800);
  }

  private play(what: number | "ID", ms: number) {
    this.transmitted.push(what);
    this.key(true);
    const unread = (this.unread ??= []);
    this.after(ms, () => {
      this.key(false);
      this.unread = undefined;
      const wasSending = this.state === "FECSEND";
      for (const read of unread) read();
      if (wasSending) this.next();
    });
  }

  private receive(data: Buffer, isOdd: boolean, ms: number) {
    const fate = this.fates.shift();
    if (fate === "missed" || this.state === "FECSEND") return;
    this.after(400, () => this.state === "DISC" && this.say("BUSY TRUE"));
    this.after(500, () => this.state === "DISC" && this.enter("FECRCV"));
    this.after(ms + 270, () => this.state === "DISC" && this.say("BUSY FALSE"));
    this.after(ms + 60, () => {
      if (this.state !== "FECRCV") return;
      // A frame that failed is passed up only once the next one has come.
      if (this.failed) this.passUp("ERR", this.failed);
      this.failed = fate === "damaged" ? Buffer.from(data.map((byte) => byte & 0x33)) : undefined;
      const identity = `${isOdd} ${data.toString("hex")}`;
      if (!this.failed && identity !== this.lastPassedUp) {
        this.lastPassedUp = identity;
        this.passUp("FEC", data);
      }
      this.enter("DISC");
    });
  }

  private passUp(tag: string, data: Buffer) {
    if (!this.takenOver) this.toDataPort(ardopData(tag, data));
  }

  /** Coming to rest empties the buffer, after receiving too. */
  private enter(state: string) {
    if (state === this.state) return;
    this.state = state;
    if (state === "DISC") this.keep(Buffer.alloc(0));
    this.say(`NEWSTATE ${state} `);
  }

  private keep(buffer: typeof this.buffer) {
    this.buffer = buffer;
    this.say(`BUFFER ${buffer.length}`);
  }

  private key(on: boolean) {
    this.isKeyed = on;
    if (!this.keysItself) this.say(on ? "PTT TRUE" : "PTT FALSE");
  }

  private after(ms: number, act: () => unknown) {
    const timer = setTimeout(() => (this.timers.delete(timer), act()), ms);
    this.timers.add(timer);
    return timer;
  }
}

/** Puts the modem on two neighbouring ports of loopback, and gives the first. It goes on sending when its host leaves. */
export async function serveArdop(fake: FakeArdop): Promise<string> {
  const sockets: Socket[] = [];
  const serverFor = (to: "toCommandPort" | "toDataPort", from: "fromCommandPort" | "fromDataPort") =>
    createServer((socket) => {
      sockets.push(socket.on("error", () => undefined).on("data", (bytes) => fake[from](bytes)));
      fake[to] = (bytes) => void socket.write(bytes);
    });
  const [command, data] = [serverFor("toCommandPort", "fromCommandPort"), serverFor("toDataPort", "fromDataPort")];
  const listen = (server: Server, port: number) => once(server.listen(port, "127.0.0.1"), "listening");
  fake.closePorts = () => {
    for (const socket of sockets) socket.destroy();
    for (const server of [command, data]) server.close();
  };
  onTestFinished(() => fake.quit());
  for (;;) {
    await listen(command, 0);
    const { port } = command.address() as AddressInfo;
    if (await listen(data, port + 1).catch(() => undefined)) return `127.0.0.1:${port}`;
    await once(command.close(), "close");
  }
}
