import { is, type Statement } from "../text/tokens.js";

const HEADING = /^-- PostgreSQL database dump\r?$/m;
const SECTION = /^-- (?:Data for )?Name: (.*); Type: (.*?); Schema: /m;
/** A dump's own would turn a wait for a lock into a statement that takes too long. A record is UTF-8 whatever it was. */
const ADAPTERS_SETTING = /^(client_encoding|\w+_timeout)$/;

function isOurs(name: string, type: string): boolean {
  return /^([A-Z ]+ )?wilco_/.test(name) || (type === "TRIGGER" && / wilco_/.test(name));
}

/** Each station has its own roles, so an owner, a right or a comment that cannot be given here is passed over. */
function ifAllowed(statement: Statement): Statement {
  const block = `BEGIN ${statement.sql}; EXCEPTION WHEN undefined_object OR insufficient_privilege THEN END`;
  let tag = "$wilco$";
  while (block.includes(tag)) tag = `${tag.slice(0, -1)}_$`;
  return { ...statement, sql: `DO ${tag}${block}${tag}` };
}

/** A script's statements as they are run here. A dump of a whole database also has the sender's wilco tables, which are left out. */
export function fitted(statements: Statement[]): Statement[] {
  let [isDump, skipping] = [false, false];
  return statements.flatMap((statement) => {
    const { tokens, lead } = statement;
    const [first, second, third] = tokens;
    if (HEADING.test(lead)) isDump = true;
    if (lead.includes("-- PostgreSQL database dump complete")) [isDump, skipping] = [false, false];
    const section = isDump && SECTION.exec(lead);
    if (section) skipping = isOurs(section[1]!, section[2]!);
    if (is(first, "set"))
      return ADAPTERS_SETTING.test((is(second, "local", "session") ? third : second)?.value ?? "") ? [] : statement;
    if (skipping) return [];
    const namesRole =
      is(first, "grant", "revoke", "comment") ||
      (is(first, "alter") && (is(second, "default") || is(tokens.at(-3), "owner")));
    return isDump && namesRole ? ifAllowed(statement) : statement;
  });
}
