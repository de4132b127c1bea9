import type { Context } from "../base/index.js";
import type { Forwarder } from "../custody/index.js";
import type { Directory, Membership, ReplayGuard } from "../membership/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { LinkRouter, Router } from "../routing/index.js";
import type { Storage, Table } from "../storage/index.js";
import type { Reassembler } from "./reassembler.js";
import type { MulticastSupply, Supply } from "./supply.js";
import type { Ledger } from "./tables.js";

/** What the parts of one link are built from. Each part takes only the members that it uses. */
export interface PortParts extends Context {
  storage: Storage;
  membership: Membership;
  directory: Directory;
  router: Router;
  forwarder: Forwarder;
  guard: ReplayGuard;
  reassembler: Reassembler;
  ledgers: Table<Ledger>;
  supply: Supply;
  multicastSupply: MulticastSupply;
  link: LinkView;
  linkRouter: LinkRouter;
}

/** A parcel that is complete, and not yet opened. */
export interface ReceivedParcel {
  bytes: Uint8Array;
  ageSeconds: number;
  /** This neighbour has handed the parcel over before. */
  isRepeat?: boolean;
  /** The parcel came under the hail key. */
  isIntroduction?: boolean;
}
