// A column in a few words. A pattern is named only if it holds exactly for every thread that has a value.

import type { Column } from '../../api/types';
import { isPointer, numberOf } from './values';

export interface Summary {
  text: string;
  /** `3 NaN`, or empty. */
  alarm: string;
  /** Each thread's number, where the words alone do not give them. */
  numbers?: (number | undefined)[];
  /** Values outside these are outliers. */
  fences?: [number, number];
}

type Point = [thread: number, value: number];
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

function formula(points: Point[], [name, of]: Basis, isAddress: boolean): string | undefined {
  const [first] = points;
  const second = first && points.find(([thread]) => of(thread) !== of(first[0]));
  if (!second || points.length < 3) return undefined;
  const slope = (second[1] - first[1]) / (of(second[0]) - of(first[0]));
  const start = first[1] - slope * of(first[0]);
  const isShort = (number: number): boolean => Number.isSafeInteger(number * 64);
  if (
    !slope ||
    !isShort(slope) ||
    !isShort(start) ||
    points.some(([thread, value]) => value !== start + slope * of(thread))
  )
    return undefined;
  const term = Math.abs(slope) === 1 ? name : `${Math.abs(slope)}·${name}`;
  if (start === 0) return `= ${slope < 0 ? '−' : ''}${term}`;
  return `${isAddress ? 'base' : start} ${slope < 0 ? '−' : '+'} ${term}${isAddress ? ' bytes' : ''}`;
}

/** Tukey's far fences, unless more than an eighth of the threads lie outside: that is a second group, and no outlier. */
function fencesOf(sorted: Float64Array): [number, number] | undefined {
  const quantile = (share: number): number => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  if (sorted.length < 8) return undefined;
  const [low, high] = [quantile(0.25), quantile(0.75)];
  const [floor, ceiling] = [low - 3 * (high - low), high + 3 * (high - low)];
  const outside = sorted.filter((value) => value < floor || value > ceiling).length;
  return outside * 8 <= sorted.length ? [floor, ceiling] : undefined;
}

export function summarise(column: Column, bases: Basis[]): Summary {
  const texts = column.texts.filter((_, thread) => column.values[thread] !== null);
  if (!texts.length) return { text: '', alarm: '' };
  const numbers = column.values.map(numberOf);
  const points: Point[] = [];
  let [nans, infinities] = [0, 0];
  numbers.forEach((number, thread) => {
    if (number === undefined) return;
    if (Number.isFinite(number)) points.push([thread, number]);
    else if (Number.isNaN(number)) nans += 1;
    else infinities += 1;
  });
  const alarm = [nans && `${nans} NaN`, infinities && `${infinities} inf`].filter(Boolean).join(', ');

  const [first = ''] = texts;
  if (texts.every((text) => text === first)) {
    // The rest of an array that was cut short may differ.
    const text = /…|\.\.\./.test(first) ? 'begin alike' : 'all equal';
    return { text: texts.length === 1 ? 'one value' : text, alarm };
  }
  if (!points.length) return { text: alarm ? '' : `${new Set(texts).size} distinct`, alarm };
  if (column.values.some((value) => typeof value === 'boolean')) {
    return { text: `${points.filter(([, value]) => value).length} of ${points.length} true`, alarm, numbers };
  }
  const isAddress = isPointer(column.type);
  for (const basis of alarm ? [] : bases) {
    const text = formula(points, basis, isAddress);
    if (text) return { text, alarm };
  }
  if (isAddress) return { text: `${new Set(texts).size} distinct`, alarm };
  const sorted = Float64Array.from(points.map(([, value]) => value)).sort();
  const [low, high] = [sorted[0] ?? 0, sorted.at(-1) ?? 0];
  const exact = (number: number): string => column.texts[numbers.indexOf(number)] ?? '';
  const text =
    low === high && alarm
      ? exact(low)
      : brief(low) === brief(high)
        ? `≈ ${brief(low)}`
        : `${brief(low)} to ${brief(high)}`;
  return { text, alarm, numbers, fences: fencesOf(sorted) };
}
