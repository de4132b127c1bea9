import { bracketRound, is, isName, listAt, type Token } from "../text/tokens.js";
import { mayBeOid } from "../text/writes.js";

const TIME_TYPES = ["date", "time", "timetz", "timestamp", "timestamptz", "daterange", "tsrange", "tstzrange"];
const OBJECT_TYPE = /^reg(class|type|proc|procedure|namespace|role)$/;
const CATALOGUE_NUMBER = /^(oid|[a-z]*(relid|typid|namespace|owner)|relfilenode|reltype)$/;
const TAKES_OBJECT = /^((next|curr|set)val|pg_get_\w+|\w+_description|format_type)$/;
/** A bracket after one of these passes a value on. Any other function is taken to look the object up. */
const PASSES_ON = /^(values|select|cast|coalesce|nullif|min|max|greatest|least|row|array_agg|then|else|return|as)$/;

/** Where the operand that ends at `end` starts. */
function operandStart(tokens: Token[], end: number): number {
  let start = end;
  if (is(tokens[end], ")", "]")) {
    start = is(tokens[end - 1], "(", "[") ? end - 1 : bracketRound(tokens, end - 1);
    if (isName(tokens[start - 1]) && tokens[start - 1]!.end === tokens[start]!.at) start--;
  }
  return start > 1 && is(tokens[start - 1], ".", "::") ? operandStart(tokens, start - 2) : Math.max(start, 0);
}

/** The names in the expression that the word at `at` casts to a time. A constant has none. */
export function namesCastToTime(tokens: Token[], at: number): string[] {
  // These fill a row's times from text.
  if (!is(tokens[at], ...TIME_TYPES) && !/^(jsonb?_(populate|to)_record(set)?|xmltable)$/.test(tokens[at]!.value))
    return [];
  let operand: Token[] = [];
  if (is(tokens[at - 1], "::")) operand = tokens.slice(operandStart(tokens, at - 2), at - 1);
  else if (is(tokens[at - 1], "as")) {
    const open = bracketRound(tokens, at);
    if (is(tokens[open - 1], "cast")) operand = tokens.slice(open + 1, at - 1);
  } else if (is(tokens[at + 1], "(")) operand = listAt(tokens, at + 2).items.flat();
  return operand
    .filter((token, index) => isName(token) && !/^(\d|null$)/.test(token.value) && !is(operand[index - 1], "::"))
    .map(({ value }) => value);
}

const namesIn = (tokens: Token[]): string[] => tokens.filter(isName).map(({ value }) => value);

/** Whether the name at `at` is declared as a time, or with the type of something else. */
export const mayDeclareTime = (tokens: Token[], at: number): boolean =>
  is(tokens[at + 1], ...TIME_TYPES) ||
  (isName(tokens[at + 1]) && [2, 4, 6].some((on) => is(tokens[at + on], "%") && is(tokens[at + on + 1], "type")));

/** What one statement of PL/pgSQL assigns to, and the names in the value. It converts text to a time with no cast. */
export function assignmentIn(tokens: Token[]): { targets: string[]; names: string[] } | undefined {
  const opens = (token: Token): boolean => token.depth === 0 && is(token, "begin", "declare", "then", "else", "loop");
  const isFirst = (at: number): boolean => at === 0 || opens(tokens[at - 1]!);
  for (const [at, token] of tokens.entries()) {
    const rest = (): Token[] => tokens.slice(at + 1);
    if (is(token, "return")) return { targets: ["return"], names: namesIn(rest()) };
    if (is(token, "into") && !is(tokens[at - 1], "insert", "merge")) {
      const end = rest().findIndex((each) => is(each, "from", "using"));
      const targets = namesIn(rest().slice(0, end < 0 ? undefined : end));
      return { targets, names: namesIn(tokens).filter((name) => !targets.includes(name)) };
    }
    const start = operandStart(tokens, at - 1);
    const isAssigned = is(token, ":") && is(tokens[at + 1], "=");
    if (isAssigned || (is(token, "=") && isFirst(start)) || (is(token, "default") && mayDeclareTime(tokens, start - 1)))
      return { targets: namesIn(tokens.slice(Math.max(0, start - 1), at)), names: namesIn(rest()) };
    if (is(token, "for") && isFirst(at) && isName(tokens[at + 1]))
      return { targets: [tokens[at + 1]!.value], names: namesIn(tokens.slice(at + 2)) };
  }
  return undefined;
}

/** Whether the constant at `at` names an object by its number. */
export function namesObjectByNumber(tokens: Token[], at: number): boolean {
  if (!mayBeOid(tokens[at])) return false;
  const typeAt = is(tokens[at + 2], "oid") ? at + 4 : at + 2;
  if (is(tokens[typeAt - 1], "::", "as") && OBJECT_TYPE.test(tokens[typeAt]?.value ?? "")) return true;
  if (is(tokens[at - 1], "(") && TAKES_OBJECT.test(tokens[at - 2]?.value ?? "")) return true;
  const open = is(tokens[at - 1], "(") ? at - 1 : at;
  const column = is(tokens[open - 1], "=", "in")
    ? tokens[open - 2]
    : is(tokens[at + 1], "=")
      ? tokens[at + 2]
      : undefined;
  return is(column, "tableoid", "tg_relid") || (CATALOGUE_NUMBER.test(column?.value ?? "") && readsCatalogue(tokens));
}

const readsCatalogue = (tokens: Token[]): boolean =>
  tokens.some((token, at) => isName(token) && token.value.startsWith("pg_") && !is(tokens[at + 1], "(", "."));

/**
 * Whether the word at `at` gives an object's number as a value, and not for a comparison, a look-up or its name.
 * A `regclass` turns into a number where a column needs one, so it counts in a statement that `writes`.
 */
export function isObjectNumber(tokens: Token[], at: number, writes: boolean): boolean {
  const { value } = tokens[at]!;
  const isCall = is(tokens[at + 1], "(") && value.startsWith("to_") && OBJECT_TYPE.test(value.slice(3));
  let isNamed = isCall || (is(tokens[at - 1], "::") && OBJECT_TYPE.test(value));
  const isColumn = CATALOGUE_NUMBER.test(value) && !is(tokens[at - 1], "::", "as") && readsCatalogue(tokens);
  if (!isNamed && !isColumn && !/^(tableoid|tg_relid)$/.test(value)) return false;
  let end = isCall ? listAt(tokens, at + 2).end : at;
  const start = operandStart(tokens, end);
  for (; is(tokens[end + 1], "::"); end += 2) {
    if (isNamed && is(tokens[end + 2], "text", "varchar", "name")) return false;
    isNamed = OBJECT_TYPE.test(tokens[end + 2]?.value ?? "");
  }
  if ((isNamed && !writes) || is(tokens[end + 1], "=", "<", ">", "!", "in", "is", "not")) return false;
  const open = bracketRound(tokens, at);
  if (isName(tokens[open - 1]) && !PASSES_ON.test(tokens[open - 1]!.value)) return false;
  if (!is(tokens[start - 1], "=", ">") || is(tokens[start - 2], ":")) return true;
  return is(
    tokens.slice(0, start).findLast((token) => is(token, "set", "where", "on", "if", "when")),
    "set",
  );
}
