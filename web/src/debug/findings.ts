// Findings in a few words, and whether the cursor is at one.

import type { Finding, FindingPlace, Stop } from '../api/types';
import { userFrameOf } from './moments';

const TITLES: Record<string, string> = {
  'out-of-bounds': 'Out of bounds',
  misaligned: 'Misaligned access',
  race: 'Race',
  'divergent-barrier': 'Divergent barrier',
  uninitialized: 'Unwritten value',
  'bad-warp-mask': 'Bad warp mask',
  assert: 'Failed assert',
  'step-limit': 'Hang',
  unfinished: 'Unfinished replay',
  'use-after-free': 'Use after free',
  'division-by-zero': 'Division by zero',
  nan: 'NaN',
  infinity: 'Infinity',
  'aliased-restrict': 'Aliased restrict',
  'member-overrun': 'Member overrun',
  'stack-overflow': 'Stack overflow',
  'possible-race': 'Possible race',
  'unwritten-output': 'Unwritten output',
};

export function titleOf(finding: Pick<Finding, 'kind'>): string {
  return TITLES[finding.kind] ?? finding.kind;
}

/** The kinds whose titles have this text in them. */
export function kindsTitled(text: string): string[] {
  return Object.keys(TITLES).filter((kind) => titleOf({ kind }).toLowerCase().includes(text.trim().toLowerCase()));
}

/** A place in another launch has no moment here. Its finding's message names it. */
export function withOwnPlaces(finding: Finding): Finding {
  return { ...finding, places: finding.places.filter(({ moment }) => moment) };
}

export function linesOf({ places }: Finding): string {
  const lines = [...new Set(places.map(({ line }) => line))];
  return lines.length ? `line${lines.length > 1 ? 's' : ''} ${lines.join(', ')}` : '';
}

/** Whether the cursor is on this place's line, in its thread. */
export function isAt(place: FindingPlace, stop: Stop | undefined): boolean {
  if (!stop || stop.thread !== place.thread || String(stop.block) !== String(place.block)) return false;
  const users = stop.stack[userFrameOf(stop)] ?? stop;
  return users.file === place.file && users.line === place.line;
}
