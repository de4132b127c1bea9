import { KnownDevice } from "../link/known-device.js";

/** A link's modem and its rigctld. Each is known by its own answers, and one proof keeps both. */
export class KnownWithRig extends KnownDevice {
  readonly rig: KnownDevice;
  private readonly modem: KnownDevice;

  constructor(driver: string, endpoint: string, rigAddress: string) {
    super(driver, endpoint);
    this.modem = new KnownDevice(driver, endpoint);
    this.rig = new KnownDevice("rigctld", `tcp ${rigAddress}`);
  }

  override get isKnown(): boolean {
    return this.modem.isKnown;
  }

  override get proof(): string | undefined {
    return [this.modem.proof, this.rig.proof].filter(Boolean).join("\n") || undefined;
  }

  override recall(proofs: readonly string[]): void {
    const each = proofs.flatMap((proof) => proof.split("\n"));
    this.modem.recall(each);
    this.rig.recall(each);
  }

  override assume(): void {
    this.modem.assume();
    this.rig.assume();
  }

  override seen(): void {
    this.modem.seen();
  }
}
