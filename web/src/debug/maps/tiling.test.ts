import { expect, test } from 'vitest';
import { range } from '../../lib/shape';
import { tilingOf } from './tiling';

test('a large grid keeps its rows and columns', () => {
  const { count, nColumns, span, cellOf } = tilingOf([120, 68, 1]);
  expect([nColumns, count, span]).toEqual([60, 60 * 34, '2×2']);
  expect([cellOf([119, 0, 0]), cellOf([0, 67, 0])]).toEqual([59, 60 * 33]);
});

test.each([[[5000, 1, 1]], [[1, 70, 3]], [[65, 49, 2]]])('each cell of %j has its own first block', (grid) => {
  const { count, cellOf, firstIn } = tilingOf(grid);
  expect(range(0, count).map((cell) => cellOf(firstIn(cell)))).toEqual(range(0, count));
});
