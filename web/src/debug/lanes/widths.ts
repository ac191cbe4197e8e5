// Column widths from text lengths, which a monospaced font makes exact without measuring.

import { clamp } from '../../lib/shape';
import type { LaneColumn } from './columns';
import { briefly } from './values';

const CHARACTER = 7.25;
/** Reasons are set in a narrower face. */
const REASON_CHARACTER = 5.8;
const PADDING = 18;
const STRIDE = 16;
export const UNORDERED_MARK = 32;

const widths = new WeakMap<readonly string[], number>();

export function textWidth(text: string): number {
  return Math.ceil(text.length * CHARACTER) + PADDING;
}

/** Of the column that names the threads and their states. */
export function threadsWidth(longestName: string): number {
  return textWidth(longestName) + 118;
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

/** For one table's columns. They move in strides, and a glimpse narrows none, so that the table does not shiver. */
export function laneWidths(): (column: LaneColumn, isSorted: boolean) => number {
  const last = new Map<string, number>();
  return ({ data, key, role, parts, summary }, isSorted) => {
    const { values, texts, formatted, expression, unordered } = data;
    const name =
      textWidth(expression) + 20 * (Number(role === 'watch') + Number(parts.length > 0)) + (isSorted ? 14 : 0);
    const below = summary
      ? (summary.text.length + summary.alarm.length) * 6 + (summary.sparkline ? 60 : 20)
      : (last.get(key) ?? 0);
    const cells = cellsWidth(values, formatted ?? texts, 0) + (unordered.length ? UNORDERED_MARK : 0);
    const width = Math.ceil(Math.max(name, below, cells) / STRIDE) * STRIDE;
    // One stride of slack saves a column from going to and fro.
    const old = last.get(key);
    last.set(key, old === width + STRIDE ? old : width);
    return last.get(key) ?? width;
  };
}
