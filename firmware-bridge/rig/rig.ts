import { setTimeout as sleep } from "node:timers/promises";
import type { LinkTraits } from "../../protocol/airtime.js";
import type { KnownDevice } from "../link/known-device.js";
import { LinkError } from "../link/link-error.js";
import type { Attempt } from "../link/reconnector.js";
import { Guard } from "./guard.js";
import { KEY_DOWN_MS, type RigSettings } from "./rig-settings.js";
import { Rigctld } from "./rigctld.js";
import { Tuner } from "./tuner.js";

/** The values of Hamlib's PTT. */
const PTT = { off: 0, on: 1, mic: 2, data: 3 };
/** A radio may say for a moment that it still transmits. */
const UNKEY = { tries: 5, pauseMs: 150 };
const DCD_POLL_MS = 100;
const CHECK_MS = 2000;

/** The part of a link's rig control that outlives its connections. */
export interface RigOwner {
  readonly settings: RigSettings;
  readonly known: KnownDevice;
  readonly traits: LinkTraits;
  readonly warn: (text: string) => void;
  /** False only while the radio's last word is that it is unkeyed. */
  mayBeKeyed: boolean;
}

/** A radio, for as long as one connection to its rigctld lasts. */
export class Rig {
  /** Whether the squelch was open when last asked. */
  hearsCarrier = false;
  private readonly tuner: Tuner;
  private guard: Guard | undefined;
  /** Set from the order to key until the order to unkey. */
  private keyDownTimer: NodeJS.Timeout | undefined;
  /** Counts the orders to key, so that an answer from before the latest is not believed. */
  private keyings = 0;
  private isGreeted = false;
  private closing: Promise<void> | undefined;

  private constructor(
    private readonly server: Rigctld,
    private readonly owner: RigOwner,
    private readonly attempt: Attempt,
    private readonly isSilent: () => boolean,
  ) {
    this.tuner = new Tuner(server, owner.settings);
  }

  static async connect(owner: RigOwner, attempt: Attempt, isSilent: () => boolean): Promise<Rig> {
    const server = await Rigctld.connect(owner.settings.address, attempt.signal, attempt.lost);
    return new Rig(server, owner, attempt, isSilent);
  }

  /** Finds that the server is a rigctld, and unkeys what an earlier connection or run may have left keyed. */
  async greet(): Promise<void> {
    const { known, settings } = this.owner;
    if (this.isSilent() && !known.isKnown) {
      throw new LinkError(
        "emcon",
        `The server at ${settings.address} is not known to be rigctld, and a modem would transmit the question. ` +
          "It is set up when the radio silence ends.",
      );
    }
    await this.server.greet();
    known.seen();
    this.isGreeted = true;
    if (this.owner.mayBeKeyed) await this.unkey();
  }

  /** Rejects if the radio lacks something that the settings ask for. */
  async tune(): Promise<void> {
    const { settings, warn } = this.owner;
    const warning = await this.tuner.tune();
    if (warning) warn(warning);
    if (settings.dcd) await this.readDcd();
  }

  /** Guards the radio, and checks it until the attempt ends. */
  async watch(): Promise<void> {
    const { settings } = this.owner;
    if (settings.keying) this.guard = await Guard.start(this.server, this.attempt.lost);
    this.repeat(CHECK_MS, () => this.check());
    if (settings.dcd) this.repeat(DCD_POLL_MS, () => this.readDcd());
  }

  /** Under EMCON it does nothing. */
  async key(): Promise<void> {
    this.attempt.signal.throwIfAborted();
    if (this.isSilent() || this.closing) return;
    const { settings, traits } = this.owner;
    const limitMs = KEY_DOWN_MS + (traits.maxBurstMs ?? 0);
    const stuck = `The modem kept the radio of ${this.server.name} keyed for ${Math.round(limitMs / 1000)} s. Restart the modem.`;
    this.keyDownTimer ??= setTimeout(() => this.attempt.lost(new LinkError("stalled", stuck)), limitMs);
    this.keyings++;
    this.hearsCarrier = false;
    this.setMayBeKeyed(true);
    await this.server.order("key the radio", "T", PTT[settings.audio ?? "on"]);
  }

  /** Resolves once the radio says that it is unkeyed, or when it has been keyed again. */
  async unkey(): Promise<void> {
    clearTimeout(this.keyDownTimer);
    this.keyDownTimer = undefined;
    const { keyings } = this;
    for (let tries = 0; tries < UNKEY.tries; tries++) {
      await this.server.order("unkey the radio", "T", PTT.off);
      const isKeyed = await this.readPtt();
      if (keyings !== this.keyings) return;
      if (!isKeyed) return this.setMayBeKeyed(false);
      await sleep(UNKEY.pauseMs);
      if (keyings !== this.keyings) return;
    }
    throw new LinkError(
      "stalled",
      `The radio of ${this.server.name} goes on transmitting when it is unkeyed. Check its microphone and VOX, or switch it off.`,
    );
  }

  close(): Promise<void> {
    return (this.closing ??= this.end());
  }

  private async end(): Promise<void> {
    // A failure leaves `mayBeKeyed` set, for the guard and the next connection.
    if (this.isGreeted && this.owner.mayBeKeyed) await this.unkey().catch(() => {});
    this.guard?.close();
    this.server.close();
  }

  private setMayBeKeyed(may: boolean): void {
    this.owner.mayBeKeyed = may;
    this.guard?.watch(may);
  }

  /** Some radios answer nothing while they transmit, so `look` waits for them to be unkeyed. */
  private repeat(everyMs: number, look: () => Promise<void>): void {
    const { signal, lost } = this.attempt;
    const run = async (): Promise<never> => {
      for (;;) {
        await sleep(everyMs, undefined, { signal });
        if (!this.owner.mayBeKeyed) await look();
      }
    };
    run().catch(lost);
  }

  /** Hamlib answers from a cache just after an order, so only a later look shows what the radio did. */
  private async check(): Promise<void> {
    const { keyings } = this;
    // With no keying and no tuning, only the greeting would show that rigctld still answers.
    if (!this.owner.settings.keying) await this.server.greet();
    else if ((await this.readPtt()) && keyings === this.keyings) {
      this.setMayBeKeyed(true);
      await this.unkey();
    }
    if (!this.owner.mayBeKeyed) await this.tuner.check("It will be tuned again.");
  }

  /** A radio that cannot tell counts as unkeyed. */
  private async readPtt(): Promise<boolean> {
    const answer = await this.server.ask("say whether the radio is keyed", "t", /^[0-3]$/);
    return answer !== undefined && answer[0] !== "0";
  }

  private async readDcd(): Promise<void> {
    const answer = await this.server.ask("say whether the squelch is open", "\\get_dcd", /^[01]$/);
    if (!answer) {
      throw new LinkError("refused", `The radio of ${this.server.name} has no carrier detect. Remove dcd under rig.`);
    }
    this.hearsCarrier = answer[0] === "1" && !this.owner.mayBeKeyed;
  }
}
