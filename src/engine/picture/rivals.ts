import type { Heard } from "../multicast/index.js";
import type { Held } from "./held.js";
import type { OwnValue, OwnValues } from "./own-values.js";
import type { PictureParts } from "./parts.js";
import type { Signer } from "./signer.js";
import type { ValueSender } from "./value-sender.js";

/** Two boxes with one fill would otherwise outbid each other for ever. */
const MAX_RAISES = 3;

/** Answers values in this station's name that this run did not make: an earlier run's, a clone's, or a forger's. */
export class Rivals {
  constructor(
    private readonly parts: PictureParts,
    private readonly own: OwnValues,
    private readonly signer: Signer,
    private readonly sender: ValueSender,
  ) {}

  /** Returns whether this run has its own version of the value, which is to stand instead. */
  heardSigned({ station, key, bulletin }: Pick<Held, "station" | "key" | "bulletin">, isAhead: boolean): boolean {
    if (station !== this.parts.directory.self || !isAhead) return false;
    const own = this.own.all.get(key);
    if (own && own.raises >= MAX_RAISES) return true;
    this.signer.goAbove(bulletin.era);
    if (!own) return false;
    own.raises++;
    this.signAgain(own);
    return true;
  }

  heardForgery({ link, hop }: Heard): void {
    const { outputs, counters, directory, keyring, values } = this.parts;
    if (this.signer.signsAll) return;
    counters.forgedUnder = keyring.generation;
    outputs.warn(
      `A value in this station's name that it never made came from ${directory.name(hop)} on ${link.name}. ` +
        "A box with the net key has forged it, and need not be that one. This station now signs every value. " +
        "Remove the captured box from the net: wilco net remove",
    );
    this.signer.goAbove(counters.era ?? 0);
    for (const own of this.own.all.values()) if (values.get(own.key)) this.signAgain(own);
  }

  private signAgain(own: OwnValue): void {
    own.isDue = own.mustSign = true;
    this.sender.originate(own);
  }
}
