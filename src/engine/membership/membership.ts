import { Refusal } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/types.js";
import { advanceFill, formatFill, openNextRoster, parseFill, type Fill } from "../../../protocol/fill.js";
import type { Offer } from "../../../protocol/records.js";
import { completeRoster, encodeRoster } from "../../../protocol/roster.js";
import { applyUpdate } from "../../../protocol/update.js";
import type { Context } from "../base/index.js";
import type { Table } from "../storage/index.js";
import { Directory } from "./directory.js";
import { Keyring } from "./keyring.js";

/**
 * This station's roster and keys, and taking newer ones. A new fill is committed to the store before it is written to
 * its file, and the newer of the two counts at a start, so neither a power cut nor a wiped store brings an old key back.
 */
export class Membership {
  readonly directory: Directory;
  readonly keyring: Keyring;
  private readonly table: Table<string>;
  private fill: Fill;

  constructor(
    private readonly context: Context,
    loaded: Fill,
  ) {
    this.table = context.tables.table("fill");
    const text = this.table.get("");
    const stored = text === undefined ? loaded : parseFill(text);
    this.fill = stored.roster.version > loaded.roster.version ? stored : loaded;
    if (this.fill !== loaded) context.output({ kind: "fill", fill: this.fill });
    this.directory = new Directory(this.fill.station, this.fill.roster);
    this.keyring = new Keyring(this.fill);
  }

  apply(update: string): Results["apply"] {
    let fill: Fill;
    try {
      fill = applyUpdate(this.fill, update);
    } catch (error) {
      throw new Refusal("bad_roster", `The update was refused: ${(error as Error).message}.`);
    }
    const applied = fill !== this.fill;
    if (applied) this.adopt(fill);
    return { version: fill.roster.version, applied };
  }

  /** For a station that has that version of the roster and that generation of the key. */
  offerFor(version: number, generation: number): Offer {
    const { roster, signedRoster, netKey, pastKeys } = this.fill;
    const skipped = pastKeys.filter((past) => past.generation > generation).slice(-8);
    return { kind: "offer", roster: encodeRoster(roster, version), signature: signedRoster.signature, netKey, skipped };
  }

  /** Returns whether it was taken. One that is old, or was abridged for another version, is no fault. */
  takeOffer({ roster: abridged, signature, netKey, skipped }: Offer): boolean {
    let fill: Fill;
    try {
      const signed = { bytes: completeRoster(abridged, this.fill.roster), signature };
      fill = advanceFill(this.fill, signed, openNextRoster(this.fill, signed), netKey, skipped);
    } catch {
      return false;
    }
    this.adopt(fill);
    return true;
  }

  private adopt(fill: Fill): void {
    this.fill = fill;
    this.directory.adopt(fill.roster);
    this.keyring.adopt(fill);
    this.table.put("", formatFill(fill));
    this.context.output({ kind: "fill", fill });
  }
}
