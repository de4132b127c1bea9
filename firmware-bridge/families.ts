import { kiss } from "./kiss/kiss-family.js";
import { rnode } from "./rnode/rnode-family.js";
import { sik } from "./sik/sik-family.js";
import { stanag5066 } from "./stanag5066/stanag5066-family.js";
import { transparent } from "./transparent/transparent-family.js";
import { udp } from "./udp/udp-family.js";

/** Every driver, by the name that profiles give it. A new one is a folder, a line here and a profile of that name. */
export const FAMILIES = {
  kiss,
  rnode,
  sik,
  stanag5066,
  transparent,
  udp,
};
