import { onTestFinished } from "../system/side-by-side.js";

const u32 = (value: number) => [value >>> 24, (value >> 16) & 0xff, (value >> 8) & 0xff, value & 0xff];
const escaped = (byte: number) => (byte === 0xc0 ? [0xdb, 0xdc] : byte === 0xdb ? [0xdb, 0xdd] : [byte]);
const UNSET = { frequency: 0, bandwidth: 0, power: 0xff, spreading: 0, coding: 5, on: false };

/**
 * An RNode as its host sees it, on the smallest board. It shares no code with the driver. Radios that are given the same
 * `air` hear each other if they are tuned alike.
 */
export class FakeRNode {
  toHost: (bytes: Uint8Array) => void = () => {};
  version = [1, 86];
  maxPower = 17;
  /** Of an amplifier. A Heltec V4 has 11 or 13, and reports no less than that while its radio is on. */
  gain = 0;
  /** Only some boards say that they have restarted. */
  announces = true;
  /** A board that resets when its port opens hears nothing until it has started. */
  booting = false;
  /** The error that it gives in place of starting its radio. */
  startError: number | undefined;
  /** Left by an earlier host. Once it is reached, the queue waits and nothing says so. */
  airtimeLimit = 0;
  channelBusy = false;
  tuning = { ...UNSET };
  /** The command byte of everything that the host sent. */
  readonly commands: number[] = [];
  readonly transmitted: Buffer[] = [];
  overflowed = 0;
  private queue: Buffer[] = [];
  private frame: number[] | undefined;
  private escaping = false;
  private sending: NodeJS.Timeout | undefined;

  constructor(private readonly air: FakeRNode[] = []) {
    air.push(this);
    onTestFinished(() => clearTimeout(this.sending));
  }

  fromHost(bytes: Uint8Array) {
    for (const byte of this.booting ? [] : bytes) {
      if (byte === 0xc0) {
        // The end of one frame does not open the next.
        const [command, ...argument] = this.frame ?? [];
        this.frame = command === undefined ? [] : undefined;
        if (command !== undefined && argument.length > 0) this.obey(command, Buffer.from(argument));
      } else if (this.escaping) this.frame?.push(byte === 0xdc ? 0xc0 : 0xdb);
      else if (byte !== 0xdb) this.frame?.push(byte);
      this.escaping = byte === 0xdb;
    }
  }

  say(command: number, ...bytes: number[]) {
    this.toHost(Uint8Array.from([0xc0, command, ...bytes.flatMap(escaped), 0xc0]));
  }

  hear(frame: Uint8Array, rssiDbm = -97, snrDb = -7.25) {
    if (!this.tuning.on) return;
    this.say(0x23, rssiDbm + 157);
    this.say(0x24, (snrDb * 4) & 0xff);
    this.say(0x00, ...frame);
  }

  /** Forgets its tuning and its queue. */
  restart({ announce = this.announces } = {}) {
    clearTimeout(this.sending);
    [this.tuning, this.queue, this.sending, this.frame] = [{ ...UNSET }, [], undefined, undefined];
    if (!announce) return;
    this.toHost(Buffer.from("rst:0x1 (POWERON_RESET),boot:0x13\r\n"));
    this.say(0x55, 0xf8);
  }

  private get isFull() {
    return this.queue.length >= 24 || Buffer.concat(this.queue).length >= 5120;
  }

  private obey(command: number, argument: Buffer) {
    const { tuning } = this;
    const byte = argument[0]!;
    const word = argument.length === 4 ? argument.readUInt32BE() : 0;
    this.commands.push(command);
    switch (command) {
      case 0x00:
        if (this.isFull || argument.length > 508) this.overflowed++;
        else if (tuning.on) this.queue.push(argument);
        return this.sendNext();
      case 0x01:
        // The synthesiser moves in steps of 61 Hz.
        if (word) tuning.frequency = Math.floor(Math.floor(word / 61.035) * 61.035);
        return this.say(command, ...u32(tuning.frequency));
      case 0x02:
        if (word) tuning.bandwidth = word;
        return this.say(command, ...u32(tuning.bandwidth));
      case 0x03:
        if (byte !== 0xff) tuning.power = Math.min(byte, this.maxPower);
        return this.say(command, tuning.on ? Math.max(tuning.power, this.gain) : tuning.power);
      case 0x04:
        if (byte !== 0xff) tuning.spreading = byte;
        return this.say(command, tuning.spreading);
      case 0x05:
        if (byte !== 0xff) tuning.coding = byte;
        return this.say(command, tuning.coding);
      case 0x06:
        if (byte !== 0xff) this.switchRadio(byte === 1);
        return this.say(command, Number(tuning.on));
      case 0x08:
        return byte === 0x73 ? this.say(command, 0x46) : undefined;
      case 0x0b:
      case 0x0c:
        // This board does not answer.
        return void (this.airtimeLimit = argument.readUInt16BE());
      case 0x0f:
        return this.say(command, Number(!this.isFull));
      case 0x55:
        return byte === 0xf8 ? this.restart() : undefined;
      case 0x50:
        return this.say(command, ...this.version);
    }
  }

  private switchRadio(on: boolean) {
    const { tuning, startError } = this;
    if (on && startError !== undefined) return this.say(0x90, startError);
    tuning.on = on && tuning.frequency > 0 && tuning.bandwidth > 0 && tuning.power !== 0xff && tuning.spreading > 0;
    if (tuning.on) this.say(0x26, 4, 0, 3, 0xd0, 0, 24, 0, 25, 0, 24, 0, 48);
  }

  private sendNext() {
    const [frame] = this.queue;
    if (!frame || this.sending) return;
    const { bandwidth, spreading, coding, frequency } = this.tuning;
    const isHeld = this.channelBusy || this.airtimeLimit > 0;
    const airMs = 24 + (((2 * coding * frame.length) / spreading) * 2 ** spreading * 1000) / bandwidth;
    this.sending = setTimeout(() => {
      this.sending = undefined;
      if (!isHeld) {
        this.transmitted.push(this.queue.shift()!);
        for (const other of this.air) {
          const isTuned = other.tuning.frequency === frequency && other.tuning.spreading === spreading;
          if (other !== this && isTuned) other.hear(frame);
        }
        this.say(0x25, 0, 10, 0, 1, 0, 20, 0, 2, 60, 157 - 112, 0xff);
      }
      this.sendNext();
    }, airMs);
  }
}
