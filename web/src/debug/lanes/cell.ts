// One value on the screen, and what is marked about it.

import type { Column } from '../../api/types';
import { isNonFinite } from './values';

export interface Cell {
  /** Null where there is none, and then the text says why. */
  value: unknown;
  text: string;
  /** What it was before, if that differs. */
  was?: string;
  /** What it should be, if that differs. */
  expected?: string;
  isOutlier?: boolean;
  isUnordered?: boolean;
}

export function cellOf({ values, texts, unordered }: Column, row: number): Cell {
  return { value: values[row], text: texts[row] ?? '', isUnordered: unordered.includes(row) };
}

/** Its classes. */
export function styleOf({ value, was, expected, isOutlier, isUnordered }: Cell): string {
  return (
    (value === null ? ' reason' : isNonFinite(value) ? ' alarm' : '') +
    (expected === undefined ? '' : ' wrong') +
    (was === undefined ? '' : ' changed') +
    (isOutlier ? ' outlier' : '') +
    (isUnordered ? ' unordered' : '')
  );
}

/** Its tooltip. */
export function notesOn({ text, was, expected, isOutlier, isUnordered }: Cell): string {
  const notes = [
    text,
    was !== undefined && `was ${was}`,
    expected !== undefined && `expected ${expected}`,
    isOutlier && 'far from the other threads’ values',
    isUnordered && 'another thread writes this, with nothing to order the two',
  ];
  return notes.filter(Boolean).join('\n');
}
