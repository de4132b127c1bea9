import { decompress } from "../../protocol/compression.js";
import { decodeContent, encodeContent } from "../../protocol/content.js";
import { decodeFrame, encodeFrame, parcelId, type Frame } from "../../protocol/frame.js";
import { openHop, sealHop, WIRE_VERSION } from "../../protocol/hop-seal.js";
import { openParcel, readParcelHeader, sealParcel } from "../../protocol/parcel.js";
import type { ParcelRecord } from "../../protocol/records.js";
import { Keyring } from "../../src/engine/net/keyring.js";
import type { Station } from "../../src/sim/index.js";
import type { Medium } from "../../src/sim/medium.js";
import { frameOf, RUN } from "../protocol/samples.js";

/** Takes a member's place in a simulation, with its keys, and says to one station whatever it is told to. */
export class Rogue {
  readonly number: number;
  readonly target: number;
  /** What the target has sent it in unsliced parcels. */
  readonly heard: ParcelRecord[] = [];
  /** Ids of the parcels that the target has sent or asked about. */
  readonly ids: number[] = [];
  /** The low 16 bits of the target's latest frame counter. */
  echo = 0;
  private readonly keys: Keyring;
  private counter = 0n;
  private serial = 0;

  constructor(
    private readonly member: Station,
    private readonly station: Station,
    private readonly medium: Medium,
  ) {
    member.powerOff();
    this.keys = new Keyring(member["fill"]);
    this.number = this.keys.self;
    this.target = station["fill"].station;
    medium.capture(({ from, bytes }) => {
      try {
        if (from === station.label) this.hear(bytes);
      } catch (error) {
        station.time.abort(new Error(`${from} sent something that cannot be read`, { cause: error }));
      }
    });
  }

  seal(records: ParcelRecord[], precedence = 3, run = RUN): Uint8Array {
    const header = { precedence, codec: 0, from: this.number, to: [this.target] };
    return sealParcel(header, encodeContent(run, this.serial++, records), this.keys, Buffer.alloc);
  }

  transmit(fields: Partial<Frame>): void {
    const header = { version: WIRE_VERSION, generation: 0, station: this.number, counter: this.counter++ };
    this.medium.inject(this.station, sealHop(this.keys.hop, header, encodeFrame(frameOf(fields))), this.member.label);
  }

  say(...records: ParcelRecord[]): void {
    this.transmit({
      asked: [this.target],
      items: [{ kind: "whole", parcel: this.seal(records), ageSeconds: 0, hops: 0 }],
    });
  }

  /** Claims to have taken what it last heard, so that the target sends more. */
  acknowledge(): void {
    const taken = [...new Set(this.ids.slice(-20))].map((id) => ({ kind: "taken", id }) as const);
    this.transmit({ told: [this.target], items: [{ kind: "echo", counter: this.echo }, ...taken] });
  }

  private hear(bytes: Uint8Array): void {
    this.echo = Buffer.from(bytes).readUInt16BE(8);
    for (const item of decodeFrame(openHop(this.keys.hop, bytes)!).items) {
      if (item.kind === "slice" || item.kind === "ask") this.ids.push(item.id);
      if (item.kind !== "whole" && item.kind !== "rider") continue;
      this.ids.push(parcelId(item.parcel));
      const header = readParcelHeader(item.parcel);
      if (!header.to.includes(this.number)) continue;
      const content = decompress({ codec: header.codec, bytes: openParcel(item.parcel, header, this.keys) });
      this.heard.push(...decodeContent(content, header.to.length).records);
    }
  }
}
