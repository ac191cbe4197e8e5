// A Triton tensor, from the daemon's nested lists to rows of cells and a picture.

import type { Column } from '../../api/types';
import { volume } from '../../lib/shape';
import { isNonFinite, numberOf } from '../lanes/values';
import type { ShownPicture } from '../memory/picture';

export interface Tensor {
  expression: string;
  shape: number[];
  /** Row by row. A very large tensor has only its first. */
  values: unknown[];
  texts: string[];
  /** Whether the load that gave each element left it out. */
  masked: boolean[];
  rowLength: number;
}

/** A vector is folded into rows of this many. */
const VECTOR_ROW = 16;
const FLOAT32_DIGITS = [1, 2, 3, 4, 5, 6, 7, 8, 9];

/** From a type such as `float32[64, 32]`. Empty for a scalar, and where only the run knows a length. */
export function shapeOf(type: string): number[] {
  return /\[([\d, ]+)\]$/.exec(type)?.[1]?.split(',').map(Number) ?? [];
}

/** As Python writes it, with the fewest digits that tell a float from its neighbours. */
export function textOf(value: unknown, type: string): string {
  if (value === null) return 'no value';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (typeof value !== 'number' || !type.includes('float')) return String(value);
  const rounded = type.includes('float64') ? [] : FLOAT32_DIGITS.map((digits) => Number(value.toPrecision(digits)));
  const text = Object.is(value, -0) ? '-0' : String(rounded.find((short) => Math.fround(short) === value) ?? value);
  return /[.e]/.test(text) ? text : `${text}.0`;
}

export function tensorOf({ expression, type, values }: Column, mask: Column | undefined): Tensor {
  const shape = shapeOf(type);
  const flat = [values[0]].flat(shape.length);
  const last = shape.at(-1) ?? 1;
  const isVector = volume(shape) === last || last === 1;
  return {
    expression,
    shape,
    values: flat,
    texts: flat.map((value) => textOf(value, type)),
    masked: [mask?.values[0]].flat(shape.length).map(Boolean),
    rowLength: isVector ? Math.min(VECTOR_ROW, volume(shape)) : last,
  };
}

export function coordinatesOf(index: number, shape: readonly number[]): number[] {
  return shape.map((extent, axis) => Math.floor(index / volume(shape.slice(axis + 1))) % extent);
}

/** `acc[5, 7]`, which is also the expression for it. */
export function elementName({ expression, shape }: Tensor, index: number): string {
  const whole = /^[\w.]+$/.test(expression) ? expression : `(${expression})`;
  return `${whole}[${coordinatesOf(index, shape).join(', ')}]`;
}

export function pictureOf({ values, texts, masked, rowLength }: Tensor): ShownPicture {
  const tiles = values.map((value, index): ShownPicture['tiles'][number] => {
    const text = texts[index] ?? '';
    if (masked[index]) return { index, text: `${text}, masked`, mark: 'masked' };
    if (isNonFinite(value)) return { index, text, mark: 'not-finite' };
    const number = numberOf(value);
    if (number === undefined) return { index, text, mark: 'no-value' };
    return { index, text, mark: 'plain', range: [number, number, number] };
  });
  return { tiles, n_columns: rowLength, row_length: rowLength, tile_height: 1, tile_width: 1 };
}
