import type { LinkTraits } from "../../protocol/airtime.js";
import { decodeKiss, encodeKiss, FEND, KISS, persistenceByte } from "../kiss/kiss-framing.js";
import { LinkError } from "../link/link-error.js";
import { packetMs, type Waveform } from "../lora/lora-airtime.js";
import type { Modem, ModemHost } from "../stream/modem.js";
import { Splitter } from "../stream/splitter.js";
import {
  answerTo,
  BUSY,
  COMMAND,
  decodeRemark,
  encodeCommand,
  REPORT,
  signalOf,
  type Remark,
} from "../kiss/meshcore-commands.js";
import { PACKET_BYTES, type MeshCoreSettings } from "./meshcore-settings.js";
import { meshCoreTraits, meshCoreWaveform, slotMsOf } from "./meshcore-timing.js";
import { checkAmplifier, isUntuned, radioArgument, tune, type Ask } from "./tuning.js";

const KIND = "a MeshCore KISS modem";
/** Opening the port resets some boards, which then hear nothing for a few seconds. */
const TRIES = 16;
const REPLY_MS = 500;
const POLL_MS = 5000;
/** The chip's amplifier comes up before the first symbol. */
const RAMP_MS = 1;
const NAME_LENGTH = 40;

const parameter = (type: number, value: number): Uint8Array => encodeKiss(type, Uint8Array.of(value));

/** A LoRa board with MeshCore's KISS modem firmware. It holds one frame, and says when that has gone. */
export class MeshCoreModem implements Modem {
  readonly splitter = new Splitter(FEND, 2 * (PACKET_BYTES + 1));
  readonly holdsFrames = 1;
  mayHold = false;
  /** The latest of each code. */
  private readonly answers = new Map<number, Buffer>();
  private waveform: Waveform;
  private isDetected = false;
  private wasData = false;
  private isInBurst = false;
  /** The airtime of the frame that the modem has been given. */
  private sendingMs: number | undefined;

  constructor(
    private readonly settings: MeshCoreSettings,
    private readonly host: ModemHost,
  ) {
    this.waveform = meshCoreWaveform(settings);
  }

  async setUp(): Promise<LinkTraits> {
    const { settings, host, ask } = this;
    await this.detect();
    if (this.mayHold) await this.empty();
    const board = (await ask(COMMAND.getName)).toString("latin1", 0, NAME_LENGTH).replace(/[^ -~]/g, "?");
    host.learn({ model: `MeshCore on ${board}` });
    checkAmplifier(board, settings);
    this.waveform = await tune(ask, settings);
    // A LoRa preamble needs no lead-in, and the modem starts with half a second of it.
    host.writeLocal(parameter(KISS.txDelay, 0));
    host.writeLocal(parameter(KISS.slotTime, slotMsOf(settings) / 10));
    host.writeLocal(parameter(KISS.fullDuplex, 0));
    this.watch().catch(host.lost);
    return meshCoreTraits(settings, this.waveform);
  }

  /**
   * A modem that has restarted would transmit on its firmware's own frequency, at full power. So a burst begins only
   * once the modem has shown that it is still tuned. Its later frames follow at once, if the channel is clear.
   */
  send([frame]: Uint8Array[]): void {
    if (this.isInBurst) return this.write(frame!, 1);
    this.checkTuned()
      .then(() => this.write(frame!, this.settings.persistence))
      .catch(this.host.lost);
  }

  hear(received: Uint8Array): number {
    return this.splitter.push(received, (piece) => {
      const frame = decodeKiss(piece);
      const remark = decodeRemark(frame);
      const followsData = this.wasData;
      this.wasData = frame?.type === KISS.data;
      if (this.wasData) this.host.frame(frame!.payload);
      // Noise falls into the shape of a signal report now and then, but not straight after that of a frame.
      if (followsData && remark?.code === REPORT.signal) this.host.recognised();
      if (remark) this.take(remark);
      return this.wasData || remark !== undefined;
    });
  }

  private write(frame: Uint8Array, persistence: number): void {
    const chance = parameter(KISS.persistence, persistenceByte(persistence));
    if (!this.host.writeOnAir(Buffer.concat([chance, encodeKiss(KISS.data, frame)]))) return this.host.sent(1, 0);
    this.mayHold = true;
    this.sendingMs = packetMs(this.waveform, frame.length) + RAMP_MS;
  }

  private take({ code, argument }: Remark): void {
    this.answers.set(code, argument);
    if (code === answerTo(COMMAND.getVersion)) {
      this.isDetected = true;
      this.host.recognised();
    }
    if (!this.isDetected) return;
    if (code === REPORT.signal) this.host.learn(signalOf(argument));
    if (code === REPORT.sent) this.sent(argument[0] === 1);
  }

  private sent(isDone: boolean): void {
    const { host, sendingMs } = this;
    if (sendingMs === undefined) return;
    this.sendingMs = undefined;
    this.mayHold = false;
    if (!isDone) {
      // The link goes down first, so that the rest of the burst is dropped.
      const why = "The MeshCore modem could not transmit. Check its antenna and its power supply.";
      return host.lost(new LinkError("other", why));
    }
    this.isInBurst = true;
    host.sent(1, sendingMs);
    this.isInBurst = false;
  }

  private async detect(): Promise<void> {
    const { host } = this;
    for (let tries = 0; tries < TRIES; tries++) {
      await host.greet(encodeCommand(COMMAND.getVersion), KIND);
      if (await host.until(() => this.isDetected, REPLY_MS)) return;
    }
    const { fault, message } = host.noAnswer(KIND);
    throw new LinkError(
      fault,
      `${message} The board needs the KISS modem firmware, not a companion's or a repeater's.`,
    );
  }

  /** The modem does not say whether it holds a frame, and only a restart takes one out of it. */
  private async empty(): Promise<void> {
    for (let tries = 0; !isUntuned(await this.ask(COMMAND.getRadio)); tries++) {
      if (tries === TRIES) throw new LinkError("refused", "The MeshCore modem does not restart. Turn it off and on.");
      this.host.writeLocal(encodeCommand(COMMAND.restart));
      await this.host.pause(REPLY_MS);
    }
    this.mayHold = false;
  }

  private async checkTuned(): Promise<void> {
    const radio = await this.ask(COMMAND.getRadio);
    if (radio.equals(radioArgument(this.settings))) return;
    if (!isUntuned(radio)) {
      throw new LinkError("other", "The MeshCore modem's tuning has changed. Check that nothing else uses it.");
    }
    this.mayHold = false;
    throw new LinkError(
      "other",
      "The MeshCore modem restarted by itself. If it does so often, check its power supply.",
    );
  }

  /** A modem that has restarted listens on another frequency, and says nothing of it. */
  private async watch(): Promise<never> {
    for (;;) {
      await this.host.pause(POLL_MS);
      await this.checkTuned();
      const noiseDbm = (await this.ask(COMMAND.getNoiseFloor)).readInt16LE();
      // It is 0 while the modem measures afresh, which it does every half minute.
      if (noiseDbm < 0) this.host.learn({ noiseDbm });
    }
  }

  /** Asks again and again, since a modem drops an answer while it has two other things to say. */
  private readonly ask: Ask = async (command, argument, answer = answerTo(command)) => {
    const { answers, host } = this;
    const error = (): number | undefined => answers.get(REPORT.error)?.find((code) => code !== BUSY);
    answers.delete(answer);
    answers.delete(REPORT.error);
    for (let tries = 0; tries < TRIES; tries++) {
      host.writeLocal(encodeCommand(command, argument));
      const reply = await host.until(() => answers.get(answer) ?? error(), REPLY_MS);
      if (typeof reply === "object") return reply;
      if (reply === undefined) continue;
      const why = `The MeshCore modem refused command ${command} with error ${reply}.`;
      throw new LinkError("refused", `${why} Check the cable, and update its firmware.`);
    }
    throw new LinkError("mute", "The MeshCore modem stopped answering. Check the cable, and turn it off and on.");
  };
}
