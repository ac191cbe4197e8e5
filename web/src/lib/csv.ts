// CSV that a spreadsheet opens as text and numbers, never as formulas.

const NUMBER = /^-?\d+(\.\d*)?(e[-+]?\d+)?$/i;
// A spreadsheet keeps 15 digits, and would round a longer integer without a word.
const LONG_INTEGER = /^-?\d{16,}$/;
// A spreadsheet reads the thread (12,100) as an accountant's -12100.
const ACCOUNTING = /^\(\d+(,\d{3})+\)$/;

function field(text: string): string {
  const needsGuard = NUMBER.test(text)
    ? LONG_INTEGER.test(text)
    : ACCOUNTING.test(text) || /^\s*[=+\-@]|^[\t\r]/.test(text);
  const guarded = needsGuard ? `'${text}` : text;
  return /[",;\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

export function toCsv(rows: readonly (readonly string[])[]): string {
  return rows.map((row) => `${row.map(field).join(',')}\r\n`).join('');
}

export function downloadCsv(name: string, rows: readonly (readonly string[])[]): void {
  const href = URL.createObjectURL(new Blob(['\ufeff', toCsv(rows)], { type: 'text/csv' }));
  Object.assign(document.createElement('a'), { href, download: `${name}.csv` }).click();
  URL.revokeObjectURL(href);
}
