// What is said at the ends of a file's lines.

import type { SharedCursor } from '../cursor.svelte';
import { titleOf } from '../findings';
import { isNonFinite } from '../lanes/values';
import type { OpenSession } from '../session.svelte';
import type { View } from '../views';
import type { Remark } from './marks';
import { assignmentsAbove, namesIn } from './reading';

const MAX_CHARACTERS = 28;
const NEARBY_LINES = 12;

/** The focused thread's values now: beside their assignments, or beside the cursor's line if it names them and those are far. */
function values({ columns, line, stop }: View, lines: string[]): Remark[] {
  const named = namesIn(lines[line - 1] ?? '');
  const shown = columns.filter(({ role, data }) => {
    const value = data.values[stop.thread];
    return (role === 'variable' || role === 'access') && typeof value !== 'object' && !String(value).startsWith('0x');
  });
  const assigned = assignmentsAbove(
    lines,
    line,
    shown.map(({ data }) => data.expression),
  );
  return shown.flatMap(({ role, data: { expression, values, texts, formatted } }): Remark[] => {
    const above = assigned.get(expression);
    const isNamed = role === 'access' || named.includes(expression);
    const at = isNamed && (!above || line - above > NEARBY_LINES) ? line : above;
    const text = (formatted ?? texts)[stop.thread] ?? '';
    const style = isNonFinite(values[stop.thread]) ? 'alarm' : 'value';
    return at && text.length <= MAX_CHARACTERS
      ? [{ line: at, text: `${expression} = ${text}`, style, title: `Its value now, just before line ${line}` }]
      : [];
  });
}

export function remarksFor(session: OpenSession, file: string): Remark[] {
  const { info, breakpoints, connection, cursor } = session;
  const findings = info.findings.flatMap((finding) =>
    finding.places
      .filter((place) => place.file === file)
      .map(({ line, label }): Remark => ({
        line,
        text: finding.kind.endsWith('race') ? `${titleOf(finding)}: ${label}` : titleOf(finding),
        style: finding.severity,
        title: `${label}: ${finding.message}`,
      })),
  );
  const conditions = breakpoints
    .filter((breakpoint) => breakpoint.file === file && breakpoint.condition)
    .map(({ line, condition, threads, isUnsaved }): Remark => ({
      line,
      text: `if ${condition}: ${isUnsaved ? 'not saved yet' : session.matchesIn(threads)}`,
      style: 'condition',
    }));
  const peers = connection.peers.flatMap(({ name, cursor }): Remark[] => {
    const place = cursor as SharedCursor | null;
    return place?.file === file && Number.isInteger(place.line) && place.line > 0
      ? [{ line: place.line, text: name, style: 'peer', title: `${name} is here` }]
      : [];
  });
  const distinct = findings.filter(
    (remark, index) => findings.findIndex(({ line, text }) => line === remark.line && text === remark.text) === index,
  );
  return [
    ...distinct,
    ...(cursor.view?.file === file ? values(cursor.view, session.linesOf(file)) : []),
    ...conditions,
    ...peers,
  ];
}
