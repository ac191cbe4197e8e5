// Numbers, times and coordinates as people read them.

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat('en', { numeric: 'auto' });
const list = new Intl.ListFormat('en-GB');
const UNITS = [
  ['day', 86400],
  ['hour', 3600],
  ['minute', 60],
] as const;

export function grouped(count: number): string {
  return whole.format(count);
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** `a, b and c` */
export function listed(words: string[]): string {
  return list.format(words);
}

export function compact(count: number): string {
  return count < 10_000 ? String(count) : short.format(count);
}

/** Leaves alone a first word that looks like a file or a name from the source. */
export function capitalised(text: string): string {
  return text.replace(/^[a-z](?=[a-z-]*([\s,]|$))/, (letter) => letter.toUpperCase());
}

export function ago(time: string): string {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? relative.format(-Math.floor(seconds / unit[1]), unit[0]) : 'just now';
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
