import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { onTestFinished } from "../system/side-by-side.js";

const u32 = (value: number) => [value & 0xff, (value >> 8) & 0xff, (value >> 16) & 0xff, value >>> 24];
const escaped = (byte: number) => (byte === 0xc0 ? [0xdb, 0xdc] : byte === 0xdb ? [0xdb, 0xdd] : [byte]);
const AS_BUILT = { frequency: 869_618_000, bandwidth: 62_500, spreading: 8, coding: 5, power: 22 };
const AT_START = { txDelay: 50, persistence: 63, slotTime: 10, fullDuplex: 0 };

/**
 * A board with MeshCore's KISS modem firmware, as its host sees it. It shares no code with the driver. Boards that are
 * given the same `air` hear each other if they are tuned alike.
 */
export class FakeMeshCore {
  toHost: (bytes: Uint8Array) => void = () => {};
  name = "Heltec V3";
  /** It hears nothing from the host until it has started. */
  booting = false;
  bootMs = 1500;
  /** The chip ignores a bandwidth below this, as an LR1110 does one below 62.5 kHz. */
  leastBandwidth = 7800;
  preamble = (spreading: number): number => (spreading <= 8 ? 32 : 16);
  /** Commands that this build answers with an error. */
  lacks: number[] = [];
  /** Firmware before 1.16 waits for a clear channel for ever. */
  waitsForEver = false;
  channelBusy = false;
  failsToTransmit = false;
  /** It drops so many answers, as it does while its two places for output are taken. */
  dropsAnswers = 0;
  noiseFloor = -112;
  signalReports = true;
  /** What the chip does, which the modem never reads back. */
  chip = { ...AS_BUILT };
  kiss = { ...AT_START };
  readonly transmitted: { frame: Buffer; fromMs: number; toMs: number; frequency: number }[] = [];
  bytesFromHost = 0;
  refused = 0;
  restarts = 0;
  private told = { radio: Buffer.alloc(10), power: 0 };
  private pending: Buffer | undefined;
  private frame: number[] | undefined;
  private escaping = false;
  private timer: NodeJS.Timeout | undefined;
  private readonly random: SeededRandom;

  constructor(private readonly air: FakeMeshCore[] = []) {
    this.random = new SeededRandom(air.push(this));
    onTestFinished(() => clearTimeout(this.timer));
  }

  fromHost(bytes: Uint8Array) {
    this.bytesFromHost += bytes.length;
    for (const byte of bytes) {
      if (this.booting) return;
      if (byte === 0xc0) {
        const [type, ...data] = this.frame ?? [];
        this.frame = [];
        if (type !== undefined && data.length > 0) this.obey(type, Buffer.from(data));
      } else if (this.escaping) this.frame?.push(byte === 0xdc ? 0xc0 : 0xdb);
      else if (byte !== 0xdb) this.frame?.push(byte);
      this.escaping = byte === 0xdb;
    }
  }

  say(type: number, ...bytes: number[]) {
    this.toHost(Uint8Array.from([0xc0, type, ...bytes.flatMap(escaped), 0xc0]));
  }

  hear(frame: Uint8Array, rssiDbm = -97, snrDb = -7.25) {
    this.say(0, ...frame);
    if (this.signalReports) this.say(6, 0xf9, (snrDb * 4) & 0xff, rssiDbm & 0xff);
  }

  /** Forgets its tuning and its frame, says nothing of it, and goes on at the frequency that it was built with. */
  restart({ afterMs = this.bootMs } = {}) {
    clearTimeout(this.timer);
    [this.chip, this.kiss, this.told] = [{ ...AS_BUILT }, { ...AT_START }, { radio: Buffer.alloc(10), power: 0 }];
    this.pending = this.frame = undefined;
    this.restarts++;
    this.booting = afterMs > 0;
    this.after(afterMs, () => (this.booting = false));
  }

  airMs(bytes: number) {
    const { spreading, bandwidth, coding } = this.chip;
    const symbolUs = Math.floor((2 ** spreading * 1e6) / bandwidth);
    const blocks = Math.ceil((8 * bytes + 44 - 4 * spreading) / (4 * spreading - (symbolUs >= 16_000 ? 8 : 0)));
    return ((this.preamble(spreading) + 12.25 + blocks * coding) * symbolUs) / 1000;
  }

  private after(ms: number, act: () => void) {
    this.timer = setTimeout(act, ms);
  }

  private obey(type: number, data: Buffer) {
    const parameter = ({ 1: "txDelay", 2: "persistence", 3: "slotTime", 5: "fullDuplex" } as const)[type];
    if (parameter) this.kiss[parameter] = data[0]!;
    if (type === 6) this.command(data[0]!, data.subarray(1));
    if (type !== 0) return;
    if (this.pending) {
      this.refused++;
      this.say(6, 0xf1, 0x07);
    } else if (data.length <= 255) {
      this.pending = data;
      this.contend(0);
    }
  }

  private answer(...bytes: number[]) {
    if (this.dropsAnswers-- > 0) this.say(6, 0xf1, 0x07);
    else this.say(6, ...bytes);
  }

  private command(code: number, data: Buffer) {
    const { chip, told } = this;
    switch (this.lacks.includes(code) ? undefined : code) {
      case 0x09:
        data.copy(told.radio);
        [chip.frequency, chip.spreading, chip.coding] = [data.readUInt32LE(0), data[8]!, data[9]!];
        if (data.readUInt32LE(4) >= this.leastBandwidth) chip.bandwidth = data.readUInt32LE(4);
        return this.answer(0xf0);
      case 0x0a:
        told.power = data[0]!;
        if (data.readInt8() >= -9 && data.readInt8() <= 22) chip.power = data.readInt8();
        return this.answer(0xf0);
      case 0x0b:
        return this.answer(0x8b, ...told.radio);
      case 0x0c:
        return this.answer(0x8c, told.power);
      case 0x0f:
        return this.answer(0x8f, ...u32(Math.floor(this.airMs(data[0]!))));
      case 0x10:
        return this.answer(0x90, ...u32(this.noiseFloor).slice(0, 2));
      case 0x11:
        return this.answer(0x91, 1, 0);
      case 0x16:
        return this.answer(0x96, ...Buffer.from(this.name));
      case 0x18:
        this.answer(0xf0);
        return this.restart();
      case 0x19:
        this.signalReports = data[0] !== 0;
        return this.answer(0x9a, Number(this.signalReports));
      default:
        return this.answer(0xf1, 0x05);
    }
  }

  /** A channel that stays busy is waited for only so long, and then talked over. */
  private contend(waitedMs: number) {
    const { txDelay, persistence, slotTime, fullDuplex } = this.kiss;
    const isBusy =
      this.channelBusy ||
      this.air.some((other) => other !== this && (other.transmitted.at(-1)?.toMs ?? 0) > performance.now());
    const goes = isBusy
      ? !this.waitsForEver && waitedMs >= 1.5 * this.airMs(255)
      : this.random.integer(0, 255) <= persistence;
    if (goes || fullDuplex) this.after(10 * txDelay, () => this.transmit(this.pending!));
    else this.after(isBusy ? 5 : 10 * slotTime, () => this.contend(isBusy ? waitedMs + 5 : 0));
  }

  private transmit(frame: Buffer) {
    const done = (result: number) => {
      this.pending = undefined;
      this.say(6, 0xf8, result);
    };
    if (this.failsToTransmit) return done(0);
    const { frequency, bandwidth, spreading } = this.chip;
    const fromMs = performance.now();
    const toMs = fromMs + this.airMs(frame.length);
    this.transmitted.push({ frame, fromMs, toMs, frequency });
    this.after(Math.ceil(toMs - fromMs), () => {
      for (const other of this.air) {
        const { chip } = other;
        const isTuned = chip.frequency === frequency && chip.bandwidth === bandwidth && chip.spreading === spreading;
        const wasKeyed = (other.transmitted.at(-1)?.toMs ?? -Infinity) > fromMs;
        if (isTuned && !wasKeyed && !other.booting) other.hear(frame);
      }
      done(1);
    });
  }
}
