import { writeOut } from "./terminal.js";

const WRAP_OFF = "\u001b[?7l";
const WRAP_ON = "\u001b[?7h";
const eraseLines = (count: number): string => (count > 0 ? `\r\u001b[${count}A\u001b[J` : "");

/** Gives a function that draws over what it drew last. `linesFor` must escape its lines, and keep to the height. */
export function liveLines(): (linesFor: (height: number) => string[]) => Promise<void> {
  let drawn = 0;
  return (linesFor) => {
    const lines = linesFor((process.stdout.rows || 24) - 1);
    const erase = eraseLines(drawn);
    drawn = lines.length;
    // A line that wrapped would spoil the count of lines to erase.
    return writeOut(`${erase}${WRAP_OFF}${lines.join("\n")}\n${WRAP_ON}`);
  };
}
