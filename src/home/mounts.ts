import { closeSync, openSync, readFileSync } from "node:fs";

export interface Mount {
  point: string;
  source: string;
  /** The file system's own options, such as an overlay's layers. */
  options: Map<string, string>;
}

/** The flag that opens a path without the right to read it. Node has no name for it. */
const O_PATH = 0o10000000;

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));

/** The mount that contains a path. Undefined if that mount is outside this process's root, as in a chroot. */
export function mountOf(path: string): Mount | undefined {
  const id = mountId(path);
  const line = readFileSync("/proc/self/mountinfo", "utf8")
    .split("\n")
    .find((each) => each.startsWith(`${id} `));
  if (line === undefined) return undefined;
  const fields = line.split(" ");
  const [source, options] = fields.slice(fields.indexOf("-") + 2) as [string, string];
  const pairs = options.split(",").map((option): [string, string] => {
    const [name, ...value] = unescaped(option).split("=");
    return [name!, value.join("=")];
  });
  return { point: unescaped(fields[4]!), source: unescaped(source), options: new Map(pairs) };
}

function mountId(path: string): string | undefined {
  const file = openSync(path, O_PATH);
  try {
    return /^mnt_id:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${file}`, "utf8"))?.[1];
  } finally {
    closeSync(file);
  }
}
