import { isPassingName } from "./device-names.js";

/** Long enough for a board to restart and come back on USB. */
const RETURN_MS = 20_000;

/**
 * Whether the device at a link's address has shown itself to be of the link's family. A radio of another kind would put
 * that family's commands on the air, so under EMCON only a known device gets any.
 */
export class KnownDevice {
  private readonly label: string;
  private readonly lastsMs: number;
  private untilMs = -Infinity;

  constructor(driver: string, endpoint: string) {
    this.label = `${driver} ${endpoint}`;
    this.lastsMs = isPassingName(endpoint) ? RETURN_MS : Infinity;
  }

  get isKnown(): boolean {
    return performance.now() < this.untilMs;
  }

  /** What a later driver can `recall`, if the address is one that stays with its device. */
  get proof(): string | undefined {
    return this.untilMs === Infinity ? this.label : undefined;
  }

  recall(proofs: readonly string[]): void {
    if (proofs.includes(this.label)) this.assume();
  }

  assume(): void {
    this.untilMs = Infinity;
  }

  seen(): void {
    this.untilMs = Math.max(this.untilMs, performance.now() + this.lastsMs);
  }
}
