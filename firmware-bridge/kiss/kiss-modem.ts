import { randomInt } from "node:crypto";
import { LinkError } from "../link/link-error.js";
import { isMeshCoreReport } from "./meshcore-commands.js";
import type { Modem, ModemHost } from "../stream/modem.js";
import { MAX_RADIO_MTU } from "../stream/radio-settings.js";
import { Splitter } from "../stream/splitter.js";
import { decodeAx25, parseCallSign, UI_HEADER_BYTES, uiHeader } from "./ax25.js";
import { DireWolfQueue } from "./dire-wolf-queue.js";
import { decodeKiss, encodeKiss, FEND, KISS, persistenceByte } from "./kiss-framing.js";
import { NO_CALL_SIGN, tailToSetMs, type KissSettings } from "./kiss-settings.js";
import { pad, unpad } from "./padding.js";

/** A TNC can restart without a sign and forget its parameters, so a burst repeats them if they are this old. */
const PARAMETERS_LAST_MS = 10_000;
/** A TNC outside KISS mode prints a banner or a prompt. */
const BANNER = /[ -~]{8}[\r\n]|cmd:/;
const ONLY_TEXT = /^[\t\r\n -~]*$/;
const BANNER_BYTES = 256;
const TAGS = 0x1_0000;

const inTens = (ms: number): number => Math.ceil(ms / 10);
const isData = (type: number): boolean => (type & 0x0f) === KISS.data;

/** A TNC in KISS mode. It checks frames and senses the carrier itself. Only with ACKMODE does it say when it has sent. */
export class KissModem implements Modem {
  // Not this link's own MTU: a neighbour may have a larger one.
  readonly splitter = new Splitter(FEND, 2 * (MAX_RADIO_MTU + UI_HEADER_BYTES + 1));
  private header: Uint8Array = new Uint8Array();
  private parametersAtMs = -Infinity;
  private stage: "found" | "starting" | "started" = "found";
  private warnedOfHeader = false;
  private warnedOfMeshCore = false;
  /** Random at first, so that a late report from an earlier connection is not taken for one of ours. */
  private nextTag = randomInt(TAGS);
  private readonly unsentTags: number[] = [];
  private readonly queue: DireWolfQueue | undefined;

  constructor(
    private readonly settings: KissSettings,
    private readonly host: ModemHost,
  ) {
    // Another modem may be there now.
    host.learn({ needsProfile: undefined });
    this.queue = settings.direWolf ? new DireWolfQueue(host, this.encode.bind(this)) : undefined;
  }

  get notSilent(): string | undefined {
    return this.queue?.notSilent;
  }

  get mayHold(): boolean | undefined {
    return this.queue?.mayHold;
  }

  set mayHold(mayHold: boolean | undefined) {
    if (this.queue) this.queue.mayHold = mayHold === true;
  }

  setUp(): Promise<void> {
    this.queue?.watch().catch(this.host.lost);
    return Promise.resolve();
  }

  /** A modem in another mode than expected would put any of these commands on the air. */
  async setUpAloud(): Promise<boolean> {
    const { ax25, callSign, destination, startup, startupPauseMs } = this.settings;
    if (ax25) {
      if (callSign === undefined) throw new LinkError("other", NO_CALL_SIGN);
      this.header = uiHeader(destination, callSign);
    }
    for (const line of startup) {
      if (!this.host.writeOnAir(Buffer.from(`${line}\r`))) return false;
      this.stage = "starting";
      await this.host.pause(startupPauseMs);
      if (isBanner(this.splitter.unfinished) || isText(this.splitter.unfinished)) this.splitter.discard();
      this.stage = "found";
    }
    if (!this.host.writeOnAir(this.parameters())) return false;
    this.stage = "started";
    return true;
  }

  send(frames: Uint8Array[]): void {
    const { header } = this;
    const leastBytes = this.settings.minFrameBytes - header.length;
    const burst = frames.map((frame) => this.encodeData(Buffer.concat([header, pad(frame, leastBytes)])));
    if (performance.now() - this.parametersAtMs >= PARAMETERS_LAST_MS) burst.unshift(this.parameters());
    this.queue?.given();
    this.host.writeOnAir(Buffer.concat(burst));
  }

  hear(received: Uint8Array): number {
    const noise = this.splitter.push(received, (piece) => (isBanner(piece) ? this.bannerHeard() : this.take(piece)));
    if (isBanner(this.splitter.unfinished)) this.bannerHeard();
    return noise;
  }

  /** Returns false for noise. */
  private take(piece: Uint8Array): boolean {
    const frame = decodeKiss(piece);
    if (!frame) return false;
    if (isMeshCoreReport(frame)) this.meshCoreHeard();
    if (frame.type !== this.typeOf(KISS.data)) return this.takeReport(frame.type, frame.payload) || isData(frame.type);
    const { ax25, callSign = "", destination } = this.settings;
    const packet = decodeAx25(frame.payload);
    if (!packet) {
      if (!ax25) this.host.frame(unpad(frame.payload));
      return !ax25;
    }
    const isRepeatOfOurs = packet.repeaters.length > 0 && packet.source === parseCallSign(callSign);
    if (!packet.payload?.length || packet.destination !== parseCallSign(destination) || isRepeatOfOurs) {
      this.host.overheard(frame.payload.length);
      return true;
    }
    if (ax25) this.host.frame(unpad(packet.payload));
    else if (!this.warnedOfHeader) {
      this.warnedOfHeader = true;
      this.host.warn(
        `${packet.source} sends with an AX.25 header, and this link has none. Set ax25 alike at all stations.`,
      );
    }
    return ax25;
  }

  /** Returns false for what is no report of the modem's own. */
  private takeReport(type: number, payload: Uint8Array): boolean {
    if (type === this.typeOf(KISS.hardware)) this.queue?.hear(payload);
    else if (type === this.typeOf(KISS.ackMode) && payload.length === 2 && this.settings.ackMode) {
      const sent = this.unsentTags.splice(0, 1 + this.unsentTags.indexOf(Buffer.from(payload).readUInt16BE()));
      this.host.sent(sent.length);
    } else return false;
    return true;
  }

  private meshCoreHeard(): void {
    if (this.warnedOfMeshCore) return;
    this.warnedOfMeshCore = true;
    this.host.learn({ needsProfile: "meshcore" });
    const why = "which this profile does not tune, and which refuses most of a burst";
    this.host.warn(`${this.host.name} is a MeshCore modem, ${why}. Use a meshcore profile.`);
  }

  /** Returns whether the text is an answer to a start-up command. */
  private bannerHeard(): boolean {
    if (this.stage !== "started") return this.stage === "starting";
    this.parametersAtMs = -Infinity;
    if (this.settings.startup.length > 0) {
      const advice = "If this goes on, check its power, startup and startupPauseMs.";
      this.host.lost(
        new LinkError("garbled", `${this.host.name} has left KISS mode, and will be set up again. ${advice}`),
      );
    }
    return false;
  }

  private parameters(): Uint8Array {
    const { keyUpMs, persistence, slotMs, fullDuplex } = this.settings;
    const tailMs = tailToSetMs(this.settings);
    const command = (type: number, value: number): Uint8Array =>
      this.encode(type, Uint8Array.of(Math.min(value, 0xff)));
    this.parametersAtMs = performance.now();
    return Buffer.concat([
      command(KISS.txDelay, inTens(keyUpMs)),
      command(KISS.persistence, persistenceByte(persistence)),
      command(KISS.slotTime, inTens(slotMs)),
      ...(tailMs > 0 ? [command(KISS.txTail, inTens(tailMs))] : []),
      ...(fullDuplex === undefined ? [] : [command(KISS.fullDuplex, Number(fullDuplex))]),
    ]);
  }

  private typeOf(command: number): number {
    return (this.settings.radioPort << 4) | command;
  }

  private encodeData(payload: Uint8Array): Uint8Array {
    if (!this.settings.ackMode) return this.encode(KISS.data, payload);
    const tag = this.nextTag++ % TAGS;
    this.unsentTags.push(tag);
    return this.encode(KISS.ackMode, Buffer.concat([Uint8Array.of(tag >> 8, tag & 0xff), payload]));
  }

  private encode(command: number, payload: Uint8Array): Uint8Array {
    return encodeKiss(this.typeOf(command), payload);
  }
}

const textOf = (piece: Uint8Array): string => Buffer.from(piece.subarray(0, BANNER_BYTES)).toString("latin1");
const isText = (piece: Uint8Array): boolean => ONLY_TEXT.test(textOf(piece));

/** Text inside a frame is not the modem's own. */
function isBanner(piece: Uint8Array): boolean {
  const type = piece[0];
  if (type === undefined) return false;
  const mayBeFrame = isData(type) || (type & 0x0f) === KISS.hardware || type === 0xdb;
  return (!mayBeFrame || isText(piece)) && BANNER.test(textOf(piece));
}
