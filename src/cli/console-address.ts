import { InvalidArgumentError } from "commander";

export interface Address {
  host: string;
  port: number;
}

export function listenAddress(text: string): Address {
  const [, host = "127.0.0.1", port] = /^(?:(\[.+\]|[^:]+):)?(\d{1,5})$/.exec(text.trim()) ?? [];
  if (!port || Number(port) > 65_535)
    throw new InvalidArgumentError("Give PORT or HOST:PORT, such as 192.168.1.10:4780.");
  return { host: host.replace(/^\[|\]$/g, ""), port: Number(port) };
}
