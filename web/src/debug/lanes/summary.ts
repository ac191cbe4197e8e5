// A column in a few words. A pattern is named only if it holds exactly for every thread that has a value.

import type { Column } from '../../api/types';
import { sparklineOf, type Sparkline } from './sparkline';
import { isPointer, numberOf } from './values';

export interface Summary {
  text: string;
  /** `3 NaN`, or empty. */
  alarm: string;
  /** Where the words alone do not give each thread's number. */
  sparkline?: Sparkline;
  /** Values outside these are outliers. */
  fences?: [number, number];
}

/** By thread. A thread that has no number has undefined. */
type Numbers = (number | undefined)[];
/** A name for something that each thread has, such as its lane. */
export type Basis = [name: string, of: (thread: number) => number];

export function basesOf([width = 1, height = 1]: readonly number[], isOpenCl: boolean): Basis[] {
  const axis = (index: number): string => (isOpenCl ? `local_id(${index})` : `threadIdx.${'xy'[index]}`);
  const axes: Basis[] = [
    [axis(0), (thread) => thread % width],
    [axis(1), (thread) => Math.floor(thread / width) % height],
  ];
  const linear: Basis[] = [
    [isOpenCl ? 'item' : 'thread', (thread) => thread],
    ['lane', (thread) => thread % 32],
    ['warp', (thread) => thread >> 5],
  ];
  return height > 1 ? [...axes, ...linear] : linear;
}

export function brief(number: number): string {
  if (Number.isInteger(number) && Math.abs(number) < 1e7) return String(number);
  const rounded = Number(number.toPrecision(4));
  return Math.abs(rounded) >= 1e7 || Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

function formula(numbers: Numbers, [name, of]: Basis, isAddress: boolean): string | undefined {
  const first = numbers.findIndex((number) => number !== undefined);
  const second = numbers.findIndex((number, thread) => number !== undefined && of(thread) !== of(first));
  const slope = ((numbers[second] ?? NaN) - (numbers[first] ?? NaN)) / (of(second) - of(first));
  const start = (numbers[first] ?? NaN) - slope * of(first);
  const isShort = (number: number): boolean => Number.isSafeInteger(number * 64);
  const fits = (number: number | undefined, thread: number): boolean =>
    number === undefined || number === start + slope * of(thread);
  if (!slope || !isShort(slope) || !isShort(start) || !numbers.every(fits)) return undefined;
  const term = Math.abs(slope) === 1 ? name : `${Math.abs(slope)}·${name}`;
  if (start === 0) return `= ${slope < 0 ? '−' : ''}${term}`;
  return `${isAddress ? 'base' : start} ${slope < 0 ? '−' : '+'} ${term}${isAddress ? ' bytes' : ''}`;
}

/** Tukey's far fences, unless more than an eighth of the threads lie outside: that is a second group, and no outlier. */
function fencesOf(sorted: Float64Array): [number, number] | undefined {
  const quantile = (share: number): number => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  if (sorted.length < 8) return undefined;
  const low = quantile(0.25);
  const high = quantile(0.75);
  const floor = low - 3 * (high - low);
  const ceiling = high + 3 * (high - low);
  const outside =
    sorted.findIndex((value) => value >= floor) + sorted.length - 1 - sorted.findLastIndex((value) => value <= ceiling);
  return outside * 8 <= sorted.length ? [floor, ceiling] : undefined;
}

/** The finite numbers in ascending order, and the others in words. */
function tally(numbers: Numbers): { sorted: Float64Array; alarm: string } {
  const finite = new Float64Array(numbers.length);
  const counts = { finite: 0, nan: 0, infinite: 0 };
  for (const number of numbers) {
    if (number === undefined) continue;
    if (Number.isFinite(number)) finite[counts.finite++] = number;
    else if (Number.isNaN(number)) counts.nan += 1;
    else counts.infinite += 1;
  }
  const alarms = [counts.nan && `${counts.nan} NaN`, counts.infinite && `${counts.infinite} inf`];
  return { sorted: finite.subarray(0, counts.finite).sort(), alarm: alarms.filter(Boolean).join(', ') };
}

export function summarise({ values, texts, type }: Column, bases: Basis[]): Summary {
  const first = values.findIndex((value) => value !== null);
  if (first < 0) return { text: '', alarm: '' };
  const numbers = values.map(numberOf);
  const { sorted, alarm } = tally(numbers);

  if (texts.every((text, thread) => text === texts[first] || values[thread] === null)) {
    // The rest of an array that was cut short may differ.
    const text = /…|\.\.\./.test(texts[first] ?? '') ? 'begin alike' : 'all equal';
    return { text: values.findLastIndex((value) => value !== null) === first ? 'one value' : text, alarm };
  }
  const distinct = (): string => `${new Set(texts.filter((_, thread) => values[thread] !== null)).size} distinct`;
  if (!sorted.length) return { text: alarm ? '' : distinct(), alarm };

  const low = sorted[0] ?? 0;
  const high = sorted.at(-1) ?? 0;
  if (typeof values[first] === 'boolean') {
    const text = `${numbers.filter(Boolean).length} of ${sorted.length} true`;
    return { text, alarm, sparkline: sparklineOf(numbers, low, high) };
  }
  const isAddress = isPointer(type);
  // A line goes through any two points.
  for (const basis of alarm || sorted.length < 3 ? [] : bases) {
    const text = formula(numbers, basis, isAddress);
    if (text) return { text, alarm };
  }
  if (isAddress) return { text: distinct(), alarm };
  const from = brief(low);
  const to = brief(high);
  const span = from === to ? `≈ ${from}` : `${from} to ${to}`;
  const text = low === high && alarm ? (texts[numbers.indexOf(low)] ?? '') : span;
  return { text, alarm, sparkline: sparklineOf(numbers, low, high), fences: fencesOf(sorted) };
}
