// Column widths from text lengths, which a monospaced font makes exact without measuring.

import { clamp } from '../../lib/shape';

import { briefly } from './values';

const CHARACTER = 7.25;
/** Reasons are set in a narrower face. */
const REASON_CHARACTER = 5.8;
const PADDING = 18;
export const UNORDERED_MARK = 32;

const widths = new WeakMap<readonly string[], number>();

export function textWidth(text: string): number {
  return Math.ceil(text.length * CHARACTER) + PADDING;
}

export function cellsWidth(values: readonly unknown[], texts: readonly string[], least: number): number {
  let widest = widths.get(texts) ?? 0;
  if (!widest)
    texts.forEach(
      (text, row) =>
        (widest = Math.max(
          widest,
          values[row] === null ? briefly(text).length * REASON_CHARACTER : text.length * CHARACTER,
        )),
    );
  widths.set(texts, widest);
  return clamp(Math.max(Math.ceil(widest) + PADDING, least), 56, 260);
}
