export { Listeners } from "./listeners.js";
export { Locations } from "./locations.js";
export type { Resident } from "./residents.js";
