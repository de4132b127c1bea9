import { frameAirMs } from "../../protocol/airtime.js";
import { decodeKiss, encodeKiss, FEND } from "../kiss/kiss-framing.js";
import { LinkError } from "../link/link-error.js";
import type { Modem, ModemHost } from "../stream/modem.js";
import { Splitter } from "../stream/splitter.js";
import { DETECT, explainError, FATAL_ERRORS, READ, RESET, RNODE, toDbm } from "./commands.js";
import { PACKET_BYTES } from "./rnode-airtime.js";
import type { RNodeSettings } from "./rnode-settings.js";
import { Signs } from "./signs.js";
import { argumentToRead, argumentToSet, FREQUENCY, KNOBS, verify } from "./tuning.js";

/** Opening the port resets most boards, which then hear nothing for a few seconds. */
const DETECT_TRIES = 16;
const DETECT_MS = 500;
const REPLY_MS = 5000;
const POLL_MS = 5000;
const FULL_POLL_MS = 250;
/** For the order to restart to cross the cable and be obeyed, on a board that does not announce it. */
const RESET_MS = 1000;
/** An RNode waits longer for the channel the more it has sent: at most about this many times its usual wait. */
const ACCESS_MARGIN = 7;
const LARGEST_QUEUE_BYTES = 6144;
const OLDEST = { major: 1, minor: 52 };
const KIND = "an RNode";
const KNOWN_COMMANDS = new Set<number>(Object.values(RNODE));

const READY_QUERY = encodeKiss(RNODE.ready, Uint8Array.of(1));

/** A LoRa board with RNode firmware. It checks frames and senses the carrier itself. */
export class RNodeModem implements Modem {
  readonly splitter = new Splitter(FEND, 2 * (2 * PACKET_BYTES) + 1);
  /** The latest of each command. */
  private readonly replies = new Map<number, Buffer>();
  private readonly signs = new Signs();
  private isDetected = false;
  private isFull = false;
  private isPurged = false;
  private isCatchingUp = false;
  private hasWarnedOfQueue = false;
  /** When the frames given to it will have gone, if the channel lets them. */
  drainedAtMs = -Infinity;
  /** An RNode does not say whether its queue is empty, and only a restart empties it. */
  mayHold = false;

  constructor(
    private readonly settings: RNodeSettings,
    private readonly host: ModemHost,
  ) {}

  async setUp(): Promise<void> {
    const { settings } = this;
    await this.detect();
    this.checkVersion(await this.ask(RNODE.version, Buffer.of(0)));
    if (this.mayHold) await this.checkForRestart();
    // Off until it is known to be tuned as asked.
    await this.ask(RNODE.radioState, Buffer.of(0));
    for (const knob of KNOBS) verify(knob, settings, await this.ask(knob.command, argumentToSet(knob, settings)));
    const [state] = await this.ask(RNODE.radioState, Buffer.of(1));
    if (state !== 1) throw new LinkError("refused", explainError(1));
    // Only now has the chip had its say.
    try {
      for (const knob of KNOBS) verify(knob, settings, await this.ask(knob.command, argumentToRead(knob)));
    } catch (error) {
      this.host.writeLocal(encodeKiss(RNODE.radioState, Buffer.of(0)));
      throw error;
    }
    this.watch().catch(this.host.lost);
  }

  /**
   * The engine keeps the duty cycle. A limit in the RNode would hold frames back unseen, and send them during a later
   * silence. Lifting one releases whatever it holds, so that waits for EMCON to end.
   */
  setUpAloud(): Promise<boolean> {
    const limits = [RNODE.shortAirtimeLimit, RNODE.longAirtimeLimit];
    return Promise.resolve(
      this.host.writeOnAir(Buffer.concat(limits.map((limit) => encodeKiss(limit, Buffer.alloc(2))))),
    );
  }

  /** An RNode drops what its queue has no room for, and says so only if asked. */
  send(frames: Uint8Array[]): void {
    const { traits } = this.host;
    this.host.writeOnAir(Buffer.concat([...frames.map((frame) => encodeKiss(RNODE.data, frame)), READY_QUERY]));
    this.mayHold = true;
    const airMs = frames.reduce((sum, frame) => sum + frameAirMs(traits, frame.length), 0);
    this.drainedAtMs = Math.max(this.drainedAtMs, performance.now() + ACCESS_MARGIN * traits.accessMs) + airMs;
    if (this.isCatchingUp) this.host.hold(true);
  }

  hear(received: Uint8Array): number {
    return this.splitter.push(received, (piece) => {
      const message = decodeKiss(piece);
      if (this.signs.showRNode(message)) this.host.recognised();
      if (!message?.payload.length) return false;
      this.take(message.type, Buffer.from(message.payload));
      // Newer firmware has more to say, but so has any device at a wrong baud.
      return this.isDetected || KNOWN_COMMANDS.has(message.type);
    });
  }

  private take(command: number, argument: Buffer): void {
    const { host } = this;
    const byte = argument[0]!;
    if (command === RNODE.detect && byte === DETECT.answer) this.isDetected = true;
    if (!this.isDetected) return;
    switch (command) {
      case RNODE.data:
        return host.frame(argument);
      case RNODE.rssi:
        return host.learn({ rssiDbm: toDbm(byte) });
      case RNODE.snr:
        return host.learn({ snrDb: argument.readInt8() / 4 });
      case RNODE.channelStatistics: {
        const noise = argument[9];
        return noise === undefined || noise === 0xff ? undefined : host.learn({ noiseDbm: toDbm(noise) });
      }
      case RNODE.ready:
        return this.queueIs(byte === 0 ? "full" : "open");
      case RNODE.reset:
        return byte === RESET ? host.lost(this.emptied()) : undefined;
      case RNODE.error: {
        const fault = FATAL_ERRORS[byte];
        return fault ? host.lost(new LinkError(fault, explainError(byte))) : host.warn(explainError(byte));
      }
      default:
        this.replies.set(command, argument);
    }
  }

  private get mustPurge(): boolean {
    return this.mayHold && this.host.silent;
  }

  /**
   * A busy channel can keep frames in the queue for any time, and they would go out when it cleared. So under EMCON a
   * board that was given frames is restarted, once they have had their time.
   */
  private async purge(): Promise<void> {
    const { host } = this;
    if (await host.until(() => !host.silent, Math.max(this.drainedAtMs - performance.now(), 0))) return;
    host.writeLocal(encodeKiss(RNODE.reset, Uint8Array.of(RESET)));
    this.isPurged = true;
    await host.pause(RESET_MS);
  }

  /** A board with its own power keeps its queue through a disconnection. One that has restarted has no frequency. */
  private async checkForRestart(): Promise<void> {
    const frequency = await this.ask(FREQUENCY.command, argumentToRead(FREQUENCY));
    this.mayHold = frequency.some((byte) => byte !== 0);
    if (!this.mustPurge) return;
    await this.purge();
    if (this.isPurged) throw this.restarted();
  }

  /** The board has shown that it restarted. */
  private emptied(): LinkError {
    this.mayHold = false;
    return this.restarted();
  }

  private restarted(): LinkError {
    const why = this.isPurged
      ? "to empty its queue for EMCON. It will receive again in a few seconds."
      : "by itself. If it does so often, check its power supply.";
    return new LinkError("other", `The RNode restarted ${why}`);
  }

  private queueIs(state: "full" | "open"): void {
    this.isFull = state === "full";
    if (this.isFull && !this.hasWarnedOfQueue) this.host.warn(explainError(4));
    this.hasWarnedOfQueue ||= this.isFull;
    // Bursts that waited go one at a time, each after its own question, or they would overflow the queue together.
    this.isCatchingUp = true;
    this.host.hold(this.isFull);
    this.isCatchingUp = false;
  }

  private async detect(): Promise<void> {
    for (let tries = 0; tries < DETECT_TRIES; tries++) {
      await this.host.greet(encodeKiss(RNODE.detect, Uint8Array.of(DETECT.question)), KIND);
      if (await this.host.until(() => this.isDetected, DETECT_MS)) return;
    }
    throw this.host.noAnswer(KIND);
  }

  private checkVersion([major = 0, minor = 0]: Buffer): void {
    const version = `${major}.${String(minor).padStart(2, "0")}`;
    this.host.learn({ model: `RNode ${version}` });
    if (major > OLDEST.major || (major === OLDEST.major && minor >= OLDEST.minor)) return;
    throw new LinkError(
      "refused",
      `The RNode has firmware ${version}. Update it to ${OLDEST.major}.${OLDEST.minor} or later.`,
    );
  }

  /** Not every board announces a restart, and one that has restarted drops every frame without a word. */
  private async watch(): Promise<never> {
    const { host } = this;
    // It does not answer while it transmits.
    const patienceMs = REPLY_MS + 2 * frameAirMs(host.traits, LARGEST_QUEUE_BYTES);
    for (;;) {
      await host.until(() => this.isFull || this.mustPurge, POLL_MS);
      if (this.mustPurge) await this.purge();
      else if (this.isFull) await host.pause(FULL_POLL_MS);
      const [state] = await this.ask(RNODE.radioState, Buffer.of(READ), patienceMs);
      if (state !== 1) throw this.restarted();
      host.writeLocal(READY_QUERY);
    }
  }

  /** A long wait asks again, since a board that is starting misses the question. */
  private async ask(command: number, argument: Buffer, timeoutMs = REPLY_MS): Promise<Buffer> {
    this.replies.delete(command);
    for (let waitedMs = 0; waitedMs < timeoutMs; waitedMs += REPLY_MS) {
      this.host.writeLocal(encodeKiss(command, argument));
      const reply = await this.host.until(() => this.replies.get(command), REPLY_MS);
      if (reply) return reply;
    }
    throw new LinkError("mute", "The RNode stopped answering. Check the cable, and turn it off and on.");
  }
}
