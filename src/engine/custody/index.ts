export { Custody, StoredParcel, type Cargo } from "./custody.js";
export { Forwarder } from "./forwarder.js";
export { Leg } from "./leg.js";
export { Relay } from "./relay.js";
