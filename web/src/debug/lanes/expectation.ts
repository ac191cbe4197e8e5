// A column as an `[[expect]]` table, which `lanewise test` checks.

import { stringify } from 'smol-toml';
import type { Column, Stop } from '../../api/types';

const MAX_LANES = 8;

/** The cursor's thread, and a few others spread over those that have a value. Undefined if none has a number. */
export function expectationOf(
  { expression, values }: Column,
  { file, line, hit, block, thread }: Stop,
): string | undefined {
  const threads = [...values.keys()].filter((lane) => typeof values[lane] !== 'object');
  const stride = Math.ceil(threads.length / MAX_LANES);
  const kept = threads.filter((lane, index) => index % stride === 0 || lane === thread || lane === threads.at(-1));
  const lanes = kept.map((lane) => `${lane} = ${JSON.stringify(values[lane])}`).join(', ');
  return kept.length
    ? `[[expect]]\n${stringify({ file, line, hit, block, expr: expression }).trim()}\nlanes = { ${lanes} }\n`
    : undefined;
}
