// Where two snapshots differ. Whatever could not be compared is counted, so that no verdict rests on a cut.

import type { Column, Snapshot } from '../api/types';
import { range } from '../lib/shape';
import { counted } from '../lib/words';

type Table = Pick<Snapshot, 'columns' | 'states'>;

export interface Comparison {
  /** By expression and then by thread, what the other snapshot has where it differs. */
  differing: Map<string, Map<number, string>>;
  caveats: string[];
}

const UNKNOWN = ['not recorded', 'removed by the compiler', 'written by'];

/** The path to the first part in which two values differ, with the other's value there. */
function firstUnequal(value: unknown, other: unknown, path = ''): string | undefined {
  if (!value || !other || typeof value !== 'object' || typeof other !== 'object')
    return Object.is(value, other) ? undefined : `${path} = ${JSON.stringify(other)}`;
  const [ours, theirs] = [value, other] as [Record<string, unknown>, Record<string, unknown>];
  for (const key of Object.keys(ours).filter((key) => Object.hasOwn(theirs, key))) {
    const found = firstUnequal(ours[key], theirs[key], path + (Array.isArray(value) ? `[${key}]` : `.${key}`));
    if (found) return found;
  }
  return undefined;
}

/** An older snapshot does not say which cells are cut, and any whose text ends early may be. */
function isCut({ cut, texts }: Column, thread: number): boolean {
  return cut ? cut.includes(thread) : Boolean(texts[thread]?.includes('…'));
}

function isUnknown({ values, texts }: Column, thread: number): boolean {
  return values[thread] === null && UNKNOWN.some((reason) => texts[thread]?.startsWith(reason));
}

const sizeOf = (value: unknown): number => (Array.isArray(value) ? value.length : 0);

export function compare(table: Table, against: Table): Comparison {
  const threads = range(0, Math.min(table.states.length, against.states.length));
  const named = ({ columns }: Table, name: string): Column | undefined =>
    columns.find(({ expression }) => expression === name);
  const differing: Comparison['differing'] = new Map();
  let nPartial = 0;
  for (const column of table.columns) {
    const other = named(against, column.expression);
    if (!other || differing.has(column.expression)) continue;
    const cells = new Map<number, string>();
    for (const thread of threads) {
      const value = column.values[thread];
      const theirs = other.values[thread];
      const isPartial = [column, other].some((side) => isCut(side, thread) || isUnknown(side, thread));
      const isOtherLength = !isPartial && sizeOf(value) !== sizeOf(theirs);
      const isOtherText = column.texts[thread] !== other.texts[thread];
      const was = isOtherText || isOtherLength ? other.texts[thread] : firstUnequal(value, theirs);
      if (was === undefined) nPartial += Number(isPartial);
      else cells.set(thread, was);
    }
    differing.set(column.expression, cells);
  }
  const nUnpaired = Math.abs(table.states.length - against.states.length);
  const unpaired = [...table.columns, ...against.columns].filter(({ expression }) => !differing.has(expression));
  const caveats = [
    nUnpaired && `${counted(nUnpaired, 'thread')} in only one of the two`,
    unpaired.length && `in only one of the two: ${unpaired.map(({ expression }) => expression).join(', ')}`,
    nPartial && `${counted(nPartial, 'cell')} not kept whole`,
  ];
  return { differing, caveats: caveats.filter((text) => typeof text === 'string') };
}
