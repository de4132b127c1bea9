import { attribute, MAX_DEPTH, parseXml, type Element } from "./xml.js";
import type { CodeBit } from "./arithmetic.js";
import { DICTIONARY, VARIES } from "./dictionary.js";
import { Fields } from "./fields.js";
import { Model } from "./model.js";

/** No XML name looks like these. */
const END = "/";
const TEXT = "#";
const UNREAD: Element = { name: "", attributes: [], children: [] };

/** Walks an event, predicting each name from the one before it and each value from its name. */
class Tree {
  protected readonly fields: Fields;
  /** The start of the event's type, which says much about its details. */
  private family = "";
  private indented = false;

  constructor(
    bit: CodeBit,
    protected readonly model: Model,
    maxCharacters: number,
  ) {
    this.fields = new Fields(bit, model, maxCharacters);
  }

  element(name: string, source: Element, depth: number): Element {
    if (depth > MAX_DEPTH) throw new Error("it is nested too deeply");
    const result: Element = { name, attributes: [], children: [] };
    for (let last = ""; ;) {
      const [wanted, value] = source.attributes[result.attributes.length] ?? [END, ""];
      const contexts = [`a ${name} ${last} ${this.family}`, `a ${name} ${last}`, `a ${name}`, "a"];
      last = this.fields.string(contexts, "name", wanted);
      if (last === END) break;
      result.attributes.push([last, this.value(name, last, value)]);
      if (depth === 1) this.family = attribute(result, "type")?.slice(0, 5) ?? "";
    }
    for (let last = ""; ;) {
      // Text is asked about apart from the next element, so that indentation does not spoil that guess.
      const next = source.children[result.children.length];
      const text = this.text(name, depth, result.children.length > 0, typeof next === "string" ? next : "");
      if (text) result.children.push(text);
      const wanted = source.children[result.children.length] as Element | undefined;
      const contexts = [`e ${name} ${last} ${this.family}`, `e ${name} ${last}`, `e ${name}`, "e"];
      last = this.fields.string(contexts, "name", wanted?.name ?? END);
      if (last === END) return result;
      result.children.push(this.element(last, wanted ?? UNREAD, depth + 1));
    }
  }

  protected code(contexts: string[], field: string, value: string): string {
    return this.fields.string(contexts, field, value);
  }

  private value(element: string, name: string, value: string): string {
    const field = `${element}@${name}`;
    const result = this.code([`v ${field} ${this.family}`, `v ${field}`], field, value);
    this.fields.remember(result);
    return result;
  }

  private text(element: string, depth: number, afterChild: boolean, text: string): string {
    const place = `${this.indented} ${afterChild}`;
    const wanted = /^\s*$/.test(text) ? text : TEXT;
    const contexts = [`t ${place} ${element}`, `t ${place} ${depth}`, "t"];
    const space = this.fields.string(contexts, "space", wanted);
    if (space === TEXT) return this.value(element, TEXT, text);
    this.indented ||= space !== "";
    return space;
  }
}

class Teacher extends Tree {
  protected override code(contexts: string[], field: string, value: string): string {
    const varies = value.startsWith(VARIES);
    this.model.learn(contexts, varies ? undefined : value);
    return this.fields.spell(field, varies ? value.slice(VARIES.length) : value);
  }
}

let taught: Model | undefined;

function teach(): Model {
  const model = new Model();
  for (const xml of DICTIONARY) new Teacher((_, value) => value, model, Infinity).element("event", parseXml(xml), 1);
  return model;
}

/** Writes `event`, or reads one if there is none. */
export function codeEvent(bit: CodeBit, maxCharacters: number, event = UNREAD): Element {
  return new Tree(bit, new Model((taught ??= teach())), maxCharacters).element("event", event, 1);
}
