import { expect, test } from 'vitest';
import type { Column } from '../../api/types';
import { elementName, pictureOf, shapeOf, tensorOf, textOf } from './tensor';

const column = (expression: string, type: string, value: unknown): Column =>
  ({ expression, type, values: [value] }) as Column;

test('a type gives its shape', () => {
  expect(['pointer<float16>[64, 32]', 'int32', 'float32[:]'].map(shapeOf)).toEqual([[64, 32], [], []]);
});

test('a float has the fewest digits of its own type', () => {
  const tenth = Math.fround(0.1);
  expect([textOf(tenth, 'float32[2]'), textOf(tenth, 'float64[2]')]).toEqual(['0.1', '0.10000000149011612']);
  expect([textOf(3, 'float16[2]'), textOf(3, 'int32[2]'), textOf(-0, 'float32[2]')]).toEqual(['3.0', '3', '-0.0']);
});

test('a masked element is marked as that, whatever it holds', () => {
  const rows = JSON.parse('[[1, "-inf"], ["nan", 4]]') as unknown;
  const mask = JSON.parse('[[false, true], [false, false]]') as unknown;
  const tensor = tensorOf(column('x + 1', 'float32[2, 2]', rows), column('', 'bool[2, 2]', mask));
  expect(pictureOf(tensor).tiles.map(({ mark }) => mark)).toEqual(['plain', 'masked', 'not-finite', 'plain']);
  expect(elementName(tensor, 2)).toBe('(x + 1)[1, 0]');
});
