import { PRECEDENCES, type ApplicationGrant, type Precedence } from "../../../protocol/api/types.js";
import { covers } from "../../../protocol/grant.js";
import { inline } from "../../config/yaml-edit.js";

/** What an adapter cannot work without, when it runs as an application. */
export interface Needs {
  send: string[];
  consume: string[];
  /** Its sources and listeners. */
  be: string[];
  precedence: Precedence;
  /** Its usual entry under `applications` in wilco.yaml, which gives all of that. */
  entry: Record<string, unknown>;
  /** A wider entry, for a station whose only applications are the packaged adapters. */
  entryIfAlone?: Record<string, unknown>;
}

/** Throws unless the grant gives all that is needed. */
export function checkGrant(needs: Needs, { name, topics, events, precedence }: ApplicationGrant): void {
  const beyond = (patterns: string[], wanted: string[], right: string): string[] => {
    const lacking = wanted.filter((each) => !covers(patterns, each));
    return lacking.length > 0 ? [`${right} ${lacking.join(", ")}`] : [];
  };
  const faults = [
    ...beyond(topics.send, needs.send, "send on"),
    ...beyond(topics.consume, needs.consume, "consume"),
    ...beyond(events.be, needs.be, "be"),
    ...(PRECEDENCES.indexOf(precedence) > PRECEDENCES.indexOf(needs.precedence) ? [`use ${needs.precedence}`] : []),
  ];
  if (faults.length > 0) throw grantError(`The application "${name}" may not ${faults.join(", or ")}.`, name, needs);
}

export const entryLine = (name: string, entry: object): string => `${inline(name)}: ${inline(entry)}`;

/** Ends with the line to paste. */
export function grantError(fault: string, name: string, { entry }: Needs): Error {
  return new Error(
    `${fault} Put this under "applications:" in wilco.yaml, and run "wilco reload": ${entryLine(name, entry)}`,
  );
}
