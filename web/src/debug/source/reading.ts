// What can be told from source text alone: which expressions are worth showing, and beside which line.
// These are only ever suggestions of what to ask. Every value comes from the daemon.

const MAX_ACCESSES = 4;
const NOT_A_TYPE = /\b(return|else|do|case)\s+$/;

/** The line with its comments and the insides of its literals blanked, so that columns stay put. */
function codeOf(line: string): string {
  return line.replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\/\*.*?(\*\/|$)|\/\/.*|# .*/g, (found) =>
    ' '.repeat(found.length),
  );
}

/** The index just past the subscripts that begin at `start`. */
function pastSubscripts(code: string, start: number): number {
  let end = start;
  let depth = 0;
  for (let at = start; at < code.length && (depth > 0 || code[at] === '['); at++) {
    depth += Number(code[at] === '[') - Number(code[at] === ']');
    if (depth === 0) end = at + 1;
  }
  return end;
}

/** The array elements that a line names, such as `tile[t + tap]`. Declarations name none. */
export function accessesIn(line: string): string[] {
  const code = codeOf(line);
  const accesses = [...code.matchAll(/(?<![\w.]|->)[A-Za-z_]\w*((\.|->)\w+)*(?=\[)/g)].flatMap(({ 0: name, index }) => {
    const before = code.slice(0, index);
    const isDeclared =
      (/\w\s+$/.test(before) && !NOT_A_TYPE.test(before)) || /\b(__shared__|_*local|tile_static)\b[^=]*$/.test(before);
    const access = code.slice(index, pastSubscripts(code, index + name.length));
    return isDeclared || access === name || /\+\+|--|\[\]/.test(access) ? [] : [access];
  });
  return [...new Set(accesses)].slice(0, MAX_ACCESSES);
}

/** The name at a column, with what it is a member of and its subscripts. */
export function expressionAt(line: string, column: number): { from: number; to: number } | undefined {
  const code = codeOf(line);
  for (const { 0: name, index } of code.matchAll(/\b[A-Za-z_]\w*/g)) {
    if (column < index || column > index + name.length) continue;
    const owner = /([A-Za-z_]\w*(\[[^[\]]*\])*(\.|->|::))*$/.exec(code.slice(0, index))?.[0] ?? '';
    const from = index - owner.length;
    const isOrphan = /(\.|->)$/.test(code.slice(0, from));
    const to = pastSubscripts(code, index + name.length);
    return isOrphan || code[to] === '(' ? undefined : { from, to };
  }
  return undefined;
}

export function namesIn(line: string): string[] {
  return codeOf(line).match(/(?<![\w.]|->)[A-Za-z_]\w*/g) ?? [];
}

/** The first and last line of the top-level definition around a line, counting from 1. */
function definitionAround(lines: readonly string[], line: number): [number, number] {
  const last = lines.findIndex((text, index) => index >= line - 1 && text.startsWith('}'));
  return [
    lines.slice(0, line - 1).findLastIndex((text) => text.startsWith('}')) + 2,
    last < 0 ? lines.length : last + 1,
  ];
}

/**
 * For each name, the nearest line above `line` that assigns it. Blocks that have closed are passed over,
 * since the same name may mean another variable there.
 */
export function assignmentsAbove(
  lines: readonly string[],
  line: number,
  names: readonly string[],
): Map<string, number> {
  const found = new Map<string, number>();
  const [first] = definitionAround(lines, line);
  let depth = 0;
  for (let number = line - 1; number >= first && found.size < names.length; number--) {
    const code = codeOf(lines[number - 1] ?? '');
    const wasClosed = depth > 0;
    for (const brace of (code.match(/[{}]/g) ?? []).reverse()) depth = Math.max(0, depth + (brace === '}' ? 1 : -1));
    const isClosedLoop = /\bfor\b/.test(code) && (!code.includes('{') || code.includes('}'));
    if (wasClosed || depth > 0 || isClosedLoop) continue;
    for (const [, name = ''] of code.matchAll(/(?<![\w.]|->)(\w+)\s*[-+*/%|&^]?=(?!=)/g)) {
      if (names.includes(name) && !found.has(name)) found.set(name, number);
    }
  }
  return found;
}
