import { expect, test } from 'vitest';
import type { Column } from '../api/types';
import { range } from '../lib/shape';
import { compare } from './differences';

function table(values: unknown[], cut: number[] | null = []): Parameters<typeof compare>[0] {
  const texts = values.map(() => '[0, 1, …]');
  const column: Column = { expression: 'big', kind: 'local', type: 'int[64]', values, texts, unordered: [], cut };
  return { columns: [column], states: values.map(() => 'here') };
}

test('an element past the end of the text is a difference', () => {
  const { differing, caveats } = compare(table([range(0, 64)]), table([range(0, 64).with(40, -1)]));
  expect([differing.get('big')?.get(0), caveats]).toEqual(['[40] = -1', []]);
});

test('missing threads and cut cells are no agreement', () => {
  const row = range(0, 64);
  expect(compare(table([row]), table([row, row, row])).caveats).toEqual(['2 threads in only one of the two']);
  expect(compare(table([row], [0]), table([row], [0])).caveats).toEqual(['1 cell not kept whole']);
  expect(compare(table([row], null), table([row])).caveats).toEqual(['1 cell not kept whole']);
});
