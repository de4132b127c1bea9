import { burstAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import { LIMITS } from "../../protocol/api/limits.js";
import { LinkError } from "../link/link-error.js";
import type { Modem, ModemHost } from "../stream/modem.js";
import { encodeNodeAddress } from "./node-address.js";
import { bindRequest, indicatedData, SIS, TTL_UNIT_MS, unidataRequest, type Service } from "./primitives.js";
import { ARQ_UNDER_EMCON, bindRejected, dataRejected, unavailable, unbound } from "./reasons.js";
import { encodeSis, SisStream } from "./sis-stream.js";
import type { Stanag5066Settings } from "./stanag5066-settings.js";

/** A server has 10 s to answer a keep-alive. */
const REPLY_MS = 15_000;
/** A server that has said nothing for this long is asked whether it lives. Neither side may send two keep-alives in 120 s. */
const IDLE_MS = 125_000;
const KIND = "a STANAG 5066 server";
const SUBNET = { off: 0, receiveOnly: 2 };

/** A client of a STANAG 5066 server, which runs the HF modem and decides when to transmit. */
export class SisClient implements Modem {
  readonly splitter = new SisStream();
  private readonly service: Service;
  private readonly warnings = new Set<string>();
  /** Known once the bind is accepted. */
  private serverMtu: number | undefined;
  private messagesHeard = 0;
  private isFlowOff = false;
  private isReceiveOnly = false;
  private keepAliveSentAtMs = -Infinity;
  /** When the last frame has either left the air or expired in the server. */
  drainedAtMs = -Infinity;
  private leaving: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: Stanag5066Settings,
    private readonly host: ModemHost,
  ) {
    const { peer, group } = settings;
    this.service = { ...settings, destination: encodeNodeAddress(peer ?? group, peer === undefined)! };
  }

  get busy(): boolean {
    return this.leaving !== undefined;
  }

  /** The server does not say when a frame has gone, and none can be taken back, even by leaving. */
  get holdMs(): number {
    const { traits } = this.host;
    return this.settings.ttlMs + TTL_UNIT_MS + burstAirMs(traits, frameAirMs(traits, traits.mtu));
  }

  async setUp(): Promise<Partial<LinkTraits>> {
    const { host, settings } = this;
    if (settings.arq && host.silent) throw new LinkError("emcon", ARQ_UNDER_EMCON);
    await host.greet(bindRequest(this.service), KIND);
    const mtu = await host.until(() => this.serverMtu, REPLY_MS);
    if (mtu === undefined) throw this.noAnswer();
    host.recognised();
    if (mtu < LIMITS.minMtu) {
      throw new LinkError(
        "refused",
        `The STANAG 5066 server's MTU is ${mtu} bytes. Raise it there to ${LIMITS.minMtu} or more.`,
      );
    }
    this.watch().catch(host.lost);
    return { mtu: Math.min(mtu, settings.mtu) };
  }

  send(frames: Uint8Array[]): void {
    this.drainedAtMs = performance.now() + this.holdMs;
    this.host.writeOnAir(Buffer.concat(frames.map((frame) => unidataRequest(this.service, frame))));
  }

  /** An ARQ server would acknowledge whatever came for this client, so the client leaves once its own frames have gone. */
  silence(on: boolean): void {
    this.close();
    if (!on || !this.settings.arq) return;
    const leave = (): void => {
      this.host.writeLocal(encodeSis(SIS.unbindRequest));
      this.host.lost(new LinkError("emcon", ARQ_UNDER_EMCON));
    };
    this.leaving = setTimeout(leave, Math.max(this.drainedAtMs - performance.now(), 0));
  }

  hear(bytes: Uint8Array): number {
    return this.splitter.push(bytes, (type, body) => this.take(type, body));
  }

  close(): void {
    clearTimeout(this.leaving);
    this.leaving = undefined;
  }

  private take(type: number, body: Buffer): void {
    const { host } = this;
    this.messagesHeard++;
    switch (type) {
      case SIS.bindAccepted:
        if (body.length >= 3) this.serverMtu = body.readUInt16BE(1);
        return;
      case SIS.bindRejected:
        return host.lost(bindRejected(body[0], this.settings.sap));
      case SIS.unbindIndication:
        return host.lost(unbound(body[0], this.settings.sap));
      case SIS.subnetAvailability:
        return this.subnetIs(body[0], body[1]);
      case SIS.flowOn:
      case SIS.flowOff:
        this.isFlowOff = type === SIS.flowOff;
        return host.hold(this.isFlowOff || this.isReceiveOnly);
      case SIS.keepAlive:
        // Question and answer look alike, and answering an answer would never end.
        if (performance.now() - this.keepAliveSentAtMs > REPLY_MS) this.sendKeepAlive();
        return;
      case SIS.unidataIndication: {
        const data = indicatedData(body);
        return data && host.frame(data);
      }
      case SIS.unidataRejected:
        return this.warnOnce(dataRejected((body[0] ?? 0) >> 4));
    }
  }

  private subnetIs(status: number | undefined, reason: number | undefined): void {
    if (status === SUBNET.off)
      return this.host.lost(new LinkError("refused", unavailable("has its subnetwork off", reason)));
    this.isReceiveOnly = status === SUBNET.receiveOnly;
    if (this.isReceiveOnly) this.host.warn(unavailable("can only receive", reason));
    this.host.hold(this.isFlowOff || this.isReceiveOnly);
  }

  /** Finds a server that has hung with its connection open, and a stream that waits on a damaged length. */
  private async watch(): Promise<never> {
    const hearsWithin = (ms: number): Promise<boolean | undefined> => {
      const before = this.messagesHeard;
      return this.host.until(() => this.messagesHeard > before, ms);
    };
    for (;;) {
      if (await hearsWithin(IDLE_MS)) continue;
      this.sendKeepAlive();
      if (!(await hearsWithin(REPLY_MS))) {
        throw new LinkError("stalled", "The STANAG 5066 server stopped answering. Restart it.");
      }
    }
  }

  private sendKeepAlive(): void {
    this.keepAliveSentAtMs = performance.now();
    this.host.writeLocal(encodeSis(SIS.keepAlive));
  }

  /** The usual advice is about cables and baud. */
  private noAnswer(): LinkError {
    const { fault } = this.host.noAnswer(KIND);
    const what = fault === "mute" ? "does not answer a bind" : "answers, but not in STANAG 5066 of edition 2 or later";
    return new LinkError(fault, `${this.settings.tcp} ${what}. Check that tcp is the server's SIS port, usually 5066.`);
  }

  private warnOnce(text: string): void {
    if (!this.warnings.has(text)) this.host.warn(text);
    this.warnings.add(text);
  }
}
