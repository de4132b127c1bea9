/** Controls, line separators, and the marks that reorder what a terminal shows. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

const unicodeEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text that can neither steer a terminal nor pass for another line of output. */
export function oneLine(text: string): string {
  return text.replace(UNSAFE, (character) => SHORT_ESCAPES[character] ?? unicodeEscape(character));
}

/** The same, keeping line breaks and tabs. */
export function manyLines(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNSAFE, (character) => (character === "\n" || character === "\t" ? character : oneLine(character)));
}

/** Resolves once the system has it. */
export function writeOut(data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(data, (error) => (error ? reject(error) : resolve())));
}

export function print(...lines: string[]): Promise<void> {
  return writeOut(lines.map((line) => `${oneLine(line)}\n`).join(""));
}

/** JSON leaves some unsafe characters as they are. Escaping them changes no value. */
export const jsonLine = (json: string): string => `${json.replace(/[\t\r]/g, " ").replace(UNSAFE, unicodeEscape)}\n`;

export function printJsonText(json: string): Promise<void> {
  return writeOut(jsonLine(json));
}

export function printJson(value: object): Promise<void> {
  return printJsonText(JSON.stringify(value));
}

export function warn(line: string): void {
  process.stderr.write(`${oneLine(line)}\n`);
}
