import { SaxesParser } from "saxes";

export const MAX_EVENT_BYTES = 256 * 1024;
export const MAX_DEPTH = 32;

export interface Element {
  name: string;
  attributes: [name: string, value: string][];
  children: (Element | string)[];
}

const TAG_END = 0x3e;
const ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** Reads documents that follow one another in a stream. It throws at the first fault, and cannot go on after one. */
export class XmlStream {
  private readonly utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  private readonly open: Element[] = [];
  private parser: SaxesParser | undefined;
  private finished: Element | undefined;
  private bytes = 0;
  /** A comment between documents is part of neither. */
  private strayComment = false;

  constructor(private readonly maxBytes = MAX_EVENT_BYTES) {}

  get midDocument(): boolean {
    return this.parser !== undefined;
  }

  *read(chunk: Uint8Array): Generator<Element> {
    // A tag at a time, so that no parser sees the start of the next document.
    for (let start = 0, end; start < chunk.length; start = end) {
      end = chunk.indexOf(TAG_END, start) + 1 || chunk.length;
      let text = this.utf8.decode(chunk.subarray(start, end), { stream: true });
      if (!this.parser) text = text.trimStart();
      if (text === "") continue;
      this.bytes += Buffer.byteLength(text);
      if (this.bytes > this.maxBytes) throw new Error(`an event is over ${this.maxBytes / 1024} KiB`);
      (this.parser ??= this.newParser()).write(text);
      if (this.strayComment && text.endsWith(">")) this.startAfresh();
      const { finished } = this;
      if (!finished) continue;
      this.startAfresh();
      yield finished;
    }
  }

  private startAfresh(): void {
    this.parser = this.finished = undefined;
    this.bytes = 0;
    this.strayComment = false;
  }

  private newParser(): SaxesParser {
    const parser = new SaxesParser({ defaultXMLVersion: "1.0", forceXMLVersion: true });
    const addText = (text: string): void => {
      const children = this.open.at(-1)?.children;
      if (!children || text === "") return;
      children.push(typeof children.at(-1) === "string" ? (children.pop() as string) + text : text);
    };
    parser.on("doctype", () => parser.fail("a DOCTYPE is not allowed"));
    parser.on("comment", () => (this.strayComment = this.open.length === 0));
    parser.on("text", addText);
    parser.on("cdata", addText);
    parser.on("opentag", ({ name, attributes }) => {
      if (this.open.length === MAX_DEPTH) parser.fail(`elements are nested over ${MAX_DEPTH} deep`);
      const element: Element = { name, attributes: Object.entries(attributes), children: [] };
      this.open.at(-1)?.children.push(element);
      this.open.push(element);
    });
    parser.on("closetag", () => {
      const element = this.open.pop();
      if (this.open.length === 0) this.finished = element;
    });
    return parser;
  }
}

export function parseXml(text: string): Element {
  const stream = new XmlStream(Infinity);
  const [root, ...more] = stream.read(Buffer.from(text));
  if (!root || more.length > 0 || stream.midDocument) throw new Error("it is not one XML document");
  return root;
}

const escape = (character: string): string => ESCAPES[character] ?? `&#${character.charCodeAt(0)};`;

export function toXml(node: Element | string): string {
  if (typeof node === "string") return node.replace(/[&<>\r]/g, escape);
  const attributes = node.attributes.map(([name, value]) => ` ${name}="${value.replace(/[&<>"\t\n\r]/g, escape)}"`);
  const rest = node.children.length === 0 ? "/>" : `>${node.children.map(toXml).join("")}</${node.name}>`;
  return `<${node.name}${attributes.join("")}${rest}`;
}

export const element = (
  name: string,
  attributes: Record<string, string>,
  ...children: Element["children"]
): Element => ({
  name,
  attributes: Object.entries(attributes),
  children,
});

/** An empty attribute counts as absent. */
export const attribute = (of: Element | undefined, name: string): string | undefined =>
  of?.attributes.find(([each]) => each === name)?.[1] || undefined;

export const childrenNamed = (of: Element | undefined, name: string): Element[] =>
  of?.children.filter((each): each is Element => typeof each !== "string" && each.name === name) ?? [];

export const child = (of: Element | undefined, name: string): Element | undefined => childrenNamed(of, name)[0];
