// A lane table as rows of text, for export. Blocks and threads are named as on the screen.

import type { SessionInfo } from '../../api/types';
import { coordinates, placeName, type Dim3 } from '../../lib/shape';

type Texts = readonly [heading: string, textOf: (thread: number) => string];

export function laneRows(
  info: SessionInfo,
  block: Dim3,
  states: string[],
  threads: number[],
  columns: Texts[],
): string[][] {
  const row = (thread: number): string[] => [
    placeName(block, info.grid),
    placeName(coordinates(thread, info.block), info.block),
    states[thread] ?? '',
    ...columns.map(([, textOf]) => textOf(thread)),
  ];
  return [[info.block_word, info.thread_word, 'state', ...columns.map(([heading]) => heading)], ...threads.map(row)];
}
