import { LinkError } from "../link/link-error.js";
import type { Modem, ModemHost } from "../stream/modem.js";
import { MAX_RADIO_MTU } from "../stream/radio-settings.js";
import { Splitter } from "../stream/splitter.js";
import { cobsOverhead, decodeCobsFrame, DELIMITER, encodeCobsFrame } from "../transparent/cobs-framing.js";
import type { ArdopSettings } from "./ardop-settings.js";
import { ChannelWatch } from "./channel-watch.js";
import { DataStream, encodeData } from "./data-stream.js";
import { Keying } from "./keying.js";
import { keyedMsOf, longestBlockMs, MODES, noticeMsOf } from "./modes.js";
import { onPort, PORT } from "./two-ports.js";

const KIND = "an ARDOP modem";
const CR = 0x0d;
const MAX_LINE_BYTES = 1024;
/** The modem may read no command until it has played a whole frame, and a call sign in Morse after it. */
const REPLY_MS = 20_000;
/** A second host takes the modem over, and the first one's connections stay open. Only a question shows that. */
const CHECK_MS = 30_000;

const line = (command: string): Uint8Array => onPort(PORT.command, Buffer.from(`${command}\r`));

/** An ARDOP modem in its broadcast mode. It cuts a stream of bytes into its own frames, so Wilco's go in COBS. */
export class ArdopModem implements Modem {
  mayHold = false;
  private readonly lines = new Splitter(CR, MAX_LINE_BYTES);
  private readonly data = new DataStream();
  // Not this link's own MTU: a neighbour may have a larger one.
  private readonly frames = new Splitter(DELIMITER, MAX_RADIO_MTU + cobsOverhead(MAX_RADIO_MTU));
  private readonly channel: ChannelWatch;
  private readonly keying: Keying;
  private awaited: { word: string; answer?: string } | undefined;
  private isSetUp = false;
  /** Until the modem says otherwise, it may be sending. */
  private state = "FECSEND";
  private bufferBytes = 0;
  /** Frames that were written and are not yet in the modem's buffer, and those that have been there since the last report. */
  private readonly counts = { written: 0, buffered: 0 };
  private isStartAsked = false;
  private ordersKeying = false;
  private isCarrier = false;

  constructor(
    private readonly settings: ArdopSettings,
    private readonly host: ModemHost,
  ) {
    const { mode, leaderMs } = settings;
    this.keying = new Keying(keyedMsOf(mode, leaderMs), host);
    this.channel = new ChannelWatch(noticeMsOf(leaderMs), longestBlockMs(leaderMs), ({ busy, inBurst }) => {
      if (busy !== this.isCarrier) host.carrier((this.isCarrier = busy));
      // The modem would talk over the burst, and empties its buffer after each frame that it receives.
      host.hold(inBurst);
    });
  }

  get busy(): boolean {
    return this.keying.isKeyed;
  }

  /** Part of a frame may wait for ever behind a lost modem frame, which is no fault of the connection. */
  get splitter(): Modem["splitter"] {
    return { unfinishedBytes: this.lines.unfinishedBytes + this.data.unfinishedBytes };
  }

  async setUp(): Promise<void> {
    const { host, settings } = this;
    // A modem that is sending may read only once between frames, so this cannot wait for the answer to the greeting.
    this.abort();
    await host.greet(line("VERSION"), KIND);
    const model = await this.answer("VERSION");
    if (!model || !/ardop/i.test(model)) throw this.noAnswer();
    host.recognised();
    host.learn({ model: model.replace("VERSION ", "").replace("_", " ") });
    await this.empty();
    const { callSign, mode, leaderMs, busyLevel } = settings;
    for (const command of [
      "LISTEN FALSE",
      "ENABLEPINGACK FALSE",
      "PROTOCOLMODE FEC",
      "FECID FALSE",
      "FECREPEATS 0",
      `FECMODE ${mode}`,
      `LEADER ${leaderMs}`,
      "TRAILER 20",
      // The busy detector listens to this width.
      `ARQBW ${mode.split(".")[1]}MAX`,
      `BUSYDET ${busyLevel}`,
      `MYCALL ${callSign}`,
    ])
      await this.ask(command);
    if (settings.rig?.keying) await this.checkKeying();
    this.isSetUp = true;
    this.watch().catch(host.lost);
  }

  send(frames: Uint8Array[]): void {
    this.mayHold = true;
    this.counts.written += frames.length;
    const messages = frames.map((frame) => encodeData(encodeCobsFrame(frame)));
    this.host.writeOnAir(onPort(PORT.data, Buffer.concat(messages)));
  }

  hear(bytes: Uint8Array): number {
    const rest = bytes.subarray(1);
    if (bytes[0] === PORT.command) return this.lines.push(rest, (piece) => this.takeLine(Buffer.from(piece)));
    return bytes[0] === PORT.data ? this.data.push(rest, (tag, data) => this.takeData(tag, data)) : bytes.length;
  }

  silence(on: boolean): void {
    if (on) this.abort();
  }

  close(): void {
    this.channel.clear();
    this.keying.close();
  }

  /** The modem finishes the frame that it has begun, and drops the rest. */
  private abort(): void {
    if (this.mayHold) this.host.writeLocal(line("ABORT"));
  }

  /** The modem goes on sending what an earlier host gave it. */
  private async empty(): Promise<void> {
    await this.ask("INITIALIZE");
    await this.ask("STATE");
    if (!(await this.host.until(() => this.state !== "FECSEND", REPLY_MS))) throw this.stalled();
  }

  /** A modem that keys the radio itself would do so under EMCON too. One that leaves it to its host unkeys on ABORT. */
  private async checkKeying(): Promise<void> {
    await this.ask("ABORT");
    if (await this.host.until(() => this.ordersKeying, REPLY_MS)) return;
    const advice = "Start it with no keying options, or set keying: false under rig.";
    throw new LinkError("refused", `${this.host.name} keys the radio itself, so rigctld cannot. ${advice}`);
  }

  private takeLine(bytes: Buffer): boolean {
    const text = bytes.toString("latin1").trim();
    if (!/^[A-Z]+( [ -~]*)?$/.test(text)) return false;
    const [word, value = ""] = text.toUpperCase().split(" ");
    if (word === "FAULT" && this.isStartAsked) this.startFailed(text);
    else if (this.awaited && (word === this.awaited.word || word === "FAULT")) this.awaited.answer ??= text;
    if (word === "NEWSTATE" || word === "STATE") this.stateIs(value);
    if (word === "BUFFER") this.bufferIs(Number(value) || 0);
    if (word === "FECSEND") this.isStartAsked = false;
    this.ordersKeying ||= word === "PTT";
    if (word === "PTT" && this.isSetUp) this.keying.set(value === "TRUE");
    if (word === "BUSY") this.channel.signal(value === "TRUE");
    return true;
  }

  private stateIs(state: string): void {
    if (state === this.state) return;
    this.state = state;
    if (state === "FECSEND") this.channel.clear();
    else this.channel.receiving(state === "FECRCV");
    this.reportIfEmpty();
  }

  /** Data joins a burst that is under way. Otherwise the modem needs an order, which must not overtake the data. */
  private bufferIs(bytes: number): void {
    const { host, counts } = this;
    if (bytes > this.bufferBytes && counts.written > 0) {
      counts.written--;
      counts.buffered++;
    }
    this.bufferBytes = bytes;
    if (bytes === 0) return this.reportIfEmpty();
    if (!this.isSetUp) return;
    this.mayHold = true;
    if (host.silent) return host.writeLocal(line("PURGEBUFFER"));
    if (this.state !== "FECSEND" && !this.isStartAsked) this.isStartAsked = host.writeOnAir(line("FECSEND TRUE"));
  }

  /** The buffer is empty as the last modem frame starts, so only the change of state shows the end. */
  private reportIfEmpty(): void {
    if (this.state === "FECSEND" || this.bufferBytes > 0) return;
    const { written, buffered } = this.counts;
    this.counts.buffered = 0;
    this.mayHold = written > 0;
    if (buffered > 0) this.host.sent(buffered, this.keying.takeKeyedMs());
  }

  private startFailed(fault: string): void {
    this.isStartAsked = false;
    if (this.bufferBytes > 0) this.host.lost(this.refused("FECSEND TRUE", fault));
  }

  private takeData(tag: string, data: Uint8Array): void {
    if (tag !== "FEC") return;
    this.frames.push(data, (piece) => {
      const frame = decodeCobsFrame(piece);
      if (frame) this.host.frame(frame);
    });
    if (data.at(-1) === DELIMITER && data.length < MODES[this.settings.mode].bytes) this.channel.burstEnded();
  }

  private async watch(): Promise<never> {
    for (;;) {
      await this.host.pause(CHECK_MS);
      await this.ask("STATE");
      // The modem writes each message whole, so one that waits this long has a damaged length.
      this.data.dropOlderThan(REPLY_MS);
    }
  }

  private async ask(command: string): Promise<void> {
    this.host.writeLocal(line(command));
    const answer = await this.answer(command.split(" ")[0]!);
    if (answer === undefined) throw this.stalled();
    if (answer.startsWith("FAULT")) throw this.refused(command, answer);
  }

  private async answer(word: string): Promise<string | undefined> {
    const awaited: typeof this.awaited = (this.awaited = { word });
    return this.host.until(() => awaited.answer, REPLY_MS);
  }

  private refused(command: string, fault: string): LinkError {
    const advice = "Check the link's settings, and that the modem is ardopcf 1.0.4.1.3 or later.";
    return new LinkError("refused", `${this.host.name} answers "${command}" with "${fault}". ${advice}`);
  }

  private stalled(): LinkError {
    const advice = "Stop any other program that uses it, or restart it.";
    return new LinkError("stalled", `${this.host.name} stopped answering. ${advice}`);
  }

  /** The usual advice is about cables and baud. */
  private noAnswer(): LinkError {
    const isMute = this.awaited?.answer === undefined && this.host.noAnswer(KIND).fault === "mute";
    const what = isMute ? "does not answer" : "answers, but not";
    const advice = "Check that tcp is its command port, usually 8515, and that it was not started in RXO mode.";
    return new LinkError(isMute ? "mute" : "garbled", `${this.host.name} ${what} as ${KIND}. ${advice}`);
  }
}
