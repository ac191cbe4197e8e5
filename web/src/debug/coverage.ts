// What a run checked, in words. Not checked is never called clean.

import type { SessionInfo } from '../api/types';
import { volume } from '../lib/shape';
import { counted, listed } from '../lib/words';

/** Each check, in a word and in full. */
export const CHECKS: Record<string, [short: string, long: string]> = {
  bounds: ['bounds', 'Bounds, alignment, asserts and hangs'],
  nan: ['NaN', 'The first NaN'],
  races: ['races', 'Races'],
  uninitialized: ['unwritten values', 'Unwritten memory and variables'],
  sync: ['barriers', 'Barriers and warp masks'],
};

export interface Coverage {
  isWhole: boolean;
  /** Some checks covered only the recorded blocks, and there are others. */
  hasUncheckedBlocks: boolean;
  text: string;
}

/** `2 of 16 blocks` */
export function recordedShare({ recorded_blocks, grid, block_word }: SessionInfo): string {
  return `${recorded_blocks.length} of ${counted(volume(grid), block_word)}`;
}

export function coverageOf(info: SessionInfo): Coverage {
  const named = (extent: string): string =>
    listed(
      info.checks.filter((coverage) => coverage.extent === extent).map(({ check }) => CHECKS[check]?.[0] ?? check),
    );
  const partly = info.recorded_blocks.length < volume(info.grid) ? named('recorded-blocks') : '';
  const unchecked = named('not-checked');
  const limits = [
    partly && `${partly} checked in ${recordedShare(info)}`,
    unchecked && `not checked: ${unchecked}`,
    info.caveats.length > 0 && counted(info.caveats.length, 'caveat'),
  ].filter(Boolean);
  const parts = [
    ...(limits.length ? limits : ['all checks, whole grid']),
    info.matches_unprobed && 'matches the unprobed run',
  ];
  return { isWhole: !limits.length, hasUncheckedBlocks: Boolean(partly), text: parts.filter(Boolean).join(' · ') };
}
