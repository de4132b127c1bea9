// What each application may ask of the station.
export { Guard } from "./guard.js";
