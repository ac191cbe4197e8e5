// Between what is typed in a box and a launch's JSON. The daemon judges the result, and says what it expected.

/** Anything that is not exactly a JSON number or a bool stays a string: `nan`, an enumerator, a 64-bit integer. */
export function scalarOf(text: string): unknown {
  const trimmed = text.trim();
  if (trimmed === '') return undefined;
  if (trimmed === 'true' || trimmed === 'false') return trimmed === 'true';
  const isExact = /^[-+]?\d+$/.test(trimmed)
    ? Number.isSafeInteger(Number(trimmed))
    : /^[-+.\de]+$/i.test(trimmed) && Number.isFinite(Number(trimmed));
  // JSON would drop the sign of a zero.
  return isExact && !Object.is(Number(trimmed), -0) ? Number(trimmed) : trimmed;
}

/** `1, 2, 3` */
export function listOf(text: string): unknown[] | undefined {
  return text.trim()
    ? text
        .split(/[\s,×]+/)
        .filter(Boolean)
        .map(scalarOf)
    : undefined;
}

/** JSON where it opens like JSON, and else a scalar or a list of them. */
export function valueOf(text: string): unknown {
  if (!/^\s*[[{]/.test(text)) return text.includes(',') ? listOf(text) : scalarOf(text);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function textOf(value: unknown): string {
  if (Array.isArray(value) && value.every((item) => typeof item !== 'object')) return value.join(', ');
  return typeof value === 'object' ? JSON.stringify(value) : String(value ?? '');
}

export function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A line of options, parted and unquoted as a shell would. A quote that is still open runs to the end. */
export function wordsOf(line: string): string[] {
  const words = line.match(/(?:"(?:\\.|[^"])*"?|'[^']*'?|\\.|[^\s"'])+/g) ?? [];
  const unquote = (_: string, double?: string, single?: string, escaped?: string): string =>
    double?.replace(/\\(["\\])/g, '$1') ?? single ?? escaped ?? '';
  return words.map((word) => word.replace(/"((?:\\.|[^"])*)"?|'([^']*)'?|\\([\s"'\\])/g, unquote));
}

export function lineOf(words: string[]): string {
  return words.map((word) => (/[\s"'\\]/.test(word) ? `"${word.replace(/["\\]/g, '\\$&')}"` : word)).join(' ');
}
