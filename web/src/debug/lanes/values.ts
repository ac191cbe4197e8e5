// Reading the cells of a column: as numbers, in another format, and as parts that can be asked for by name.

import type { Column } from '../../api/types';
import { range } from '../../lib/shape';

export const FORMATS = { natural: 'Natural', hex: 'Hex', fixed: 'Fixed', scientific: 'Scientific' };
export type Format = keyof typeof FORMATS;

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

function bareType(type: string): string {
  return type.replace(/\b(const|volatile)\b|&/g, '').trim();
}

function hex(value: number | string, type: string, isFloat: boolean): string | undefined {
  const bytes = new DataView(new ArrayBuffer(8));
  if (type === 'float') bytes.setFloat32(4, Number(value));
  else if (type === 'double') bytes.setFloat64(0, Number(value));
  else if (isFloat) return undefined;
  else {
    // A typedef hides the width that two's complement needs, so a negative number then keeps its sign.
    const bits = { int: 32, short: 16, 'long long': 64, long: 64 }[type];
    const integer = bits ? BigInt.asUintN(bits, BigInt(value)) : BigInt(value);
    return integer < 0 ? `-0x${(-integer).toString(16)}` : `0x${integer.toString(16)}`;
  }
  return `0x${bytes
    .getBigUint64(0)
    .toString(16)
    .padStart(type === 'float' ? 8 : 16, '0')}`;
}

/** Falls back on the daemon's own text wherever the format does not apply. */
export function formatted(value: unknown, text: string, type: string, format: Format): string {
  if (format === 'natural' || !(typeof value === 'number' || (typeof value === 'string' && /^-?\d+$/.test(value))))
    return text;
  const bare = bareType(type);
  const isFloat = /float|double|half/.test(bare) || /^-?\d+[.e]/.test(text) || !Number.isInteger(Number(value));
  if (format === 'hex') return hex(value, bare, isFloat) ?? text;
  if (!isFloat) return text;
  return format === 'fixed' ? Number(value).toFixed(4) : Number(value).toExponential(4);
}

/** Expressions for the members or first elements of a column. Empty for a number. */
export function partsOf({ expression, type, values }: Column): string[] {
  const sample = values.find((value) => value != null);
  const whole = /^[\w.[\]]+$/.test(expression) ? expression : `(${expression})`;
  const elements = (count: number): string[] => range(0, Math.min(count, MAX_ELEMENTS)).map((at) => `${whole}[${at}]`);
  if (Array.isArray(sample)) return elements(Number(/\[(\d+)\]/.exec(type)?.[1] ?? sample.length));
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
    const [a, b] = [numbers[first], numbers[second]];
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
