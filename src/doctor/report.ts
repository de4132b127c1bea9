import type { Finding } from "./finding.js";

const LABELS = { ok: "ok     ", note: "note   ", fault: "FAULT  " };
const INDENT = " ".repeat(LABELS.ok.length);

export function findingLines({ level, link, text, advice }: Finding): string[] {
  return [
    `${LABELS[level]}${link === undefined ? "" : `Link ${link}: `}${text}`,
    ...advice.map((line) => INDENT + line.replace(/^\$ /, "  ")),
  ];
}

/** For findings with no fault among them. */
export function lastWord(findings: Finding[]): string {
  const isProven = (link: string): boolean => findings.some((each) => each.link === link && each.code === "good");
  const unproven = [...new Set(findings.flatMap(({ link }) => link ?? []))].filter((link) => !isProven(link));
  return unproven.length === 0
    ? "No fault was found."
    : `No fault was found. Not shown to work: ${unproven.join(", ")}.`;
}
