export { Directory } from "./directory.js";
export { HAIL, Keyring } from "./keyring.js";
export { Membership } from "./membership.js";
export { ReplayGuard, type Freshness } from "./replay-guard.js";
export { Sealer, type ParcelContents } from "./sealer.js";
