import { InvalidArgumentError } from "commander";
import { parseAddress, type Address } from "../../../firmware-bridge/settings/address.js";
import { splitNames } from "../../common/names.js";
import { MILLISECONDS, parseQuantity } from "../../common/quantities.js";

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

export function positiveInteger(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError("Give 1 or more.");
  return Number(text);
}

/** Milliseconds. A bare number is refused, since one person's seconds are another's minutes. */
export function duration(text: string): number {
  // A capital is refused too, since "5M" may mean months.
  const ms = /[A-Z]/.test(text) ? NaN : Math.round(parseQuantity(text, MILLISECONDS));
  if (!(ms >= 1)) throw new InvalidArgumentError("Give a time with its unit, such as 500ms, 90s, 15m, 2h or 7d.");
  return ms;
}

/** On loopback unless it names a host. Port 0 is any free one. */
export function listenAddress(text: string): Address {
  const whole = text.trim().replace(/^(?=\d+$)/, "127.0.0.1:");
  // No peer has port 0, so parseAddress refuses it.
  const address = parseAddress(whole.replace(/:0$/, ":1"));
  if (!address) throw new InvalidArgumentError("Give PORT or HOST:PORT, such as 192.168.1.10:4780.");
  return whole.endsWith(":0") ? { ...address, port: 0 } : address;
}

/** Adds one NAME=VALUE. The value may be empty, or have "=" in it. */
export function header(text: string, earlier: [string, string][] = []): [string, string][] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Give NAME=VALUE, such as trace=7f3a.");
  const name = text.slice(0, at);
  if (earlier.some(([other]) => other === name)) throw new InvalidArgumentError("That header is given twice.");
  return [...earlier, [name, text.slice(at + 1)]];
}

export const names = (text: string, earlier: string[] = []): string[] => [...earlier, ...splitNames(text)];
export const collect = (text: string, earlier: string[] = []): string[] => [...earlier, text];
