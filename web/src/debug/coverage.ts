// What a run checked, in words. Not checked is never called clean.

import type { SessionInfo } from '../api/types';
import { volume } from '../lib/shape';
import { counted } from '../lib/words';

export function coverageOf(info: SessionInfo): { isWhole: boolean; text: string } {
  const { checks, caveats, recorded_blocks, grid, block_word, matches_unprobed } = info;
  const named = (extent: string): string =>
    checks
      .filter((check) => check.extent === extent)
      .map(({ check }) => check)
      .join(', ');
  const [partly, unchecked] = [named('recorded-blocks'), named('not-checked')];
  const limits = [
    partly && `${partly} in ${recorded_blocks.length} of ${counted(volume(grid), block_word)}`,
    unchecked && `not checked: ${unchecked}`,
    caveats.length > 0 && counted(caveats.length, 'caveat'),
  ].filter(Boolean);
  const parts = [
    ...(limits.length ? limits : ['all checks, whole grid']),
    matches_unprobed && 'matches the unprobed run',
  ];
  return { isWhole: !limits.length, text: parts.filter(Boolean).join(' · ') };
}
