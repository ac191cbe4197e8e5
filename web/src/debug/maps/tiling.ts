// Lays a grid's blocks out as the cells of a map. A grid of two or three dimensions keeps its shape, its planes stacked.

import { coordinates, linear, rank, volume, type Dim3 } from '../../lib/shape';

const MAX_CELLS = 1024;
const MAX_COLUMNS = 64;
const MAX_ROWS = 48;

export interface Tiling {
  count: number;
  nColumns: number;
  /** How many blocks a cell stands for, as in `4` or `2×3`. Empty where that is one. */
  span: string;
  cellOf: (block: Dim3) => number;
  firstIn: (cell: number) => number[];
}

function inRuns(grid: Dim3): Tiling {
  const length = Math.ceil(volume(grid) / MAX_CELLS);
  const count = Math.ceil(volume(grid) / length);
  return {
    count,
    nColumns: Math.min(count, count > 256 ? 48 : count > 48 ? 32 : 16),
    span: length > 1 ? String(length) : '',
    cellOf: (block) => Math.floor(linear(block, grid) / length),
    firstIn: (cell) => coordinates(cell * length, grid),
  };
}

export function tilingOf(grid: Dim3): Tiling {
  const [width = 1] = grid;
  if (rank(grid) === 1 || width === 1) return inRuns(grid);
  const height = volume(grid) / width;
  const across = Math.ceil(width / MAX_COLUMNS);
  const down = Math.ceil(height / MAX_ROWS);
  const nColumns = Math.ceil(width / across);
  return {
    count: nColumns * Math.ceil(height / down),
    nColumns,
    span: across * down > 1 ? `${across}×${down}` : '',
    cellOf: (block) => Math.floor(linear(block, grid) / width / down) * nColumns + Math.floor((block[0] ?? 0) / across),
    firstIn: (cell) => coordinates(Math.floor(cell / nColumns) * down * width + (cell % nColumns) * across, grid),
  };
}
