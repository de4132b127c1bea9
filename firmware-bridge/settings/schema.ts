import type { z } from "zod";
import { FAMILIES } from "../families.js";
import type { UdpSettings } from "../udp/udp-settings.js";

export type Driver = keyof typeof FAMILIES;
export const DRIVERS = Object.keys(FAMILIES) as Driver[];

/** Every setting of a link, by driver. */
export const SETTINGS = Object.fromEntries(DRIVERS.map((driver) => [driver, FAMILIES[driver].settings])) as {
  [Name in Driver]: (typeof FAMILIES)[Name]["settings"];
};

export type LinkSettings = z.output<(typeof SETTINGS)[Driver]>;
export type RadioSettings = Exclude<LinkSettings, UdpSettings>;
export type { UdpSettings };
