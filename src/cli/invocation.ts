import { readFileSync } from "node:fs";
import { decodeUtf8 } from "../../protocol/api/utf8.js";

/** The variables that the commands and their libraries read, passwords among them. */
const VARIABLES = /^(WILCO_(HOME|APPLICATION|SOCKET)$|NATS_|PG)/;

/** Throws if an argument or a variable is not UTF-8. The message quotes neither, since it could be a password. */
export function checkInvocation(): void {
  const argument = process.argv.findIndex((value, at) =>
    isSpoilt(value, () => given("cmdline").at(at - process.argv.length)),
  );
  const variable = Object.keys(process.env).find(
    (name) =>
      VARIABLES.test(name) &&
      isSpoilt(process.env[name]!, () => given("environ").find((entry) => entry.startsWith(`${name}=`))),
  );
  const culprit = argument > 1 ? `Argument ${argument - 1}` : variable;
  if (culprit) throw new Error(`${culprit} is not UTF-8 text. Set the terminal to UTF-8, or save the script as UTF-8.`);
}

/** Node has put U+FFFD for each bad byte by now, and only the kernel's copy tells that from a U+FFFD that was meant. */
const isSpoilt = (value: string, original: () => string | undefined): boolean =>
  value.includes("\ufffd") && decodeUtf8(Buffer.from(original() ?? "", "latin1")) === undefined;

/** Each entry has one character for each byte. */
const given = (list: "cmdline" | "environ"): string[] =>
  readFileSync(`/proc/self/${list}`, "latin1").split("\0").slice(0, -1);
