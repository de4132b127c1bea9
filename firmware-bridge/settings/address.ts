import { isIPv4, isIPv6 } from "node:net";

export interface Address {
  host: string;
  port: number;
}

const HOST_AND_PORT = /^(?:\[(.+)\]|([\w.-]+)):(\d{1,5})$/;

/** `name:4700`, `192.0.2.1:4700` or `[2001:db8::1]:4700`. */
export function parseAddress(text: string): Address | undefined {
  const [, bracketed, bare = "", digits] = HOST_AND_PORT.exec(text) ?? [];
  const port = Number(digits);
  if (!(port >= 1 && port <= 65535)) return undefined;
  if (bracketed !== undefined) return isIPv6(bracketed) ? { host: bracketed, port } : undefined;
  return /^[\d.]+$/.test(bare) && !isIPv4(bare) ? undefined : { host: bare, port };
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** A multicast group. An IPv6 one names its interface, since every interface has the link-local groups. */
export function parseGroup(text: string): Address | undefined {
  const address = parseAddress(text);
  const host = address?.host ?? "";
  return (isIPv4(host) ? /^(22[4-9]|23\d)\./ : /^ff[\da-f]{2}:.*%/i).test(host) ? address : undefined;
}
