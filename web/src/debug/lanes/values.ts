// Reading the cells of a column: as numbers, and as parts that can be asked for by name.

import type { Column, Notation } from '../../api/types';
import { range } from '../../lib/shape';

export const FORMATS: Record<Notation, string> = {
  natural: 'Natural',
  hex: 'Hex',
  fixed: 'Fixed',
  scientific: 'Scientific',
};

/** Undefined for the natural one. */
export function notationNamed(name: string | undefined): Notation | undefined {
  return name && name !== 'natural' && Object.hasOwn(FORMATS, name) ? (name as Notation) : undefined;
}

const SPECIAL: Record<string, number> = { nan: NaN, inf: Infinity, '-inf': -Infinity };
const MAX_ELEMENTS = 32;
const POINTED_ELEMENTS = 4;

/** Undefined for an empty cell, a struct or an array. Integers past 2^53 come out rounded. */
export function numberOf(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  if (typeof value === 'boolean') return Number(value);
  if (typeof value !== 'string') return undefined;
  return Object.hasOwn(SPECIAL, value) ? SPECIAL[value] : isInteger(value) ? Number(value) : undefined;
}

function isInteger(text: string): boolean {
  return /^(-?\d+|0x[\da-f]+)$/.test(text);
}

export function isNonFinite(value: unknown): boolean {
  return value === 'nan' || value === 'inf' || value === '-inf';
}

/** Shortens the reasons that fill whole rows or whole arrays. A cell's tooltip has them in full. */
export function briefly(text: string): string {
  return text === 'thread did not get here' ? 'not here' : text.replaceAll('<not yet written>', '?');
}

export function isTrue(value: unknown): boolean {
  return value !== null && numberOf(value) !== 0;
}

export function isPointer(type: string): boolean {
  return /\*[\s\w]*$/.test(type);
}

/** Expressions for the members or first elements of a column. Empty for a number. */
export function partsOf({ expression, type, values }: Column): string[] {
  const sample = values.find((value) => value != null);
  const whole = /^[\w.[\]]+$/.test(expression) ? expression : `(${expression})`;
  const elements = (count: number): string[] => range(0, Math.min(count, MAX_ELEMENTS)).map((at) => `${whole}[${at}]`);
  if (Array.isArray(sample)) return elements(Number(/\[(\d+)[\],]/.exec(type)?.[1] ?? sample.length));
  if (typeof sample === 'object') {
    const members = Object.keys(sample ?? {}).filter((name) => /^[A-Za-z_]\w*$/.test(name));
    return members.map((name) => (expression === '*this' ? `this->${name}` : `${whole}.${name}`));
  }
  return sample !== undefined && isPointer(type) && !/\bvoid\s*\*[\s\w]*$/.test(type) ? elements(POINTED_ELEMENTS) : [];
}

/** Orders rows by a column. NaN comes after every number and empty cells come last, in either direction. */
export function sortedBy(rows: readonly number[], column: Column, isDescending: boolean): number[] {
  const numbers = column.values.map(numberOf);
  const tier = (row: number): number => (column.values[row] === null ? 2 : Number(Number.isNaN(numbers[row])));
  const compare = (first: number, second: number): number => {
    const a = numbers[first];
    const b = numbers[second];
    const byNumber = a === undefined || b === undefined ? 0 : Number(a > b) - Number(a < b);
    // The text tells apart long integers that round to one number.
    const byText = (): number =>
      (column.texts[first] ?? '').localeCompare(column.texts[second] ?? '', 'en', { numeric: true });
    return (
      byNumber || (column.texts[first] === column.texts[second] ? 0 : byText() * (a !== undefined && a < 0 ? -1 : 1))
    );
  };
  return rows.toSorted(
    (first, second) => tier(first) - tier(second) || compare(first, second) * (isDescending ? -1 : 1),
  );
}
