// From the daemon's table to the columns on screen: their order, their parts, and what is said about each.

import type { Column, Notation, Table } from '../../api/types';
import type { Cell } from './cell';
import { summarise, type Basis, type Summary } from './summary';
import { isPartial } from './tables';
import { numberOf, partsOf } from './values';

/** What a table was asked for, besides the frame's variables. */
export interface Question {
  watches: string[];
  /** The elements that the line names. */
  accesses: string[];
  expanded: Record<string, string[]>;
  filter?: string;
  notation?: Notation;
}

type Columns = Pick<Table, 'columns'>;

/** By column, so that one which a step left alone is not worked out or drawn again. */
const drawn = new WeakMap<Column, LaneColumn>();
const summaries = new WeakMap<Column, Summary>();

export function summaryOf(column: Column, bases: Basis[]): Summary {
  const summary = summaries.get(column) ?? summarise(column, bases);
  summaries.set(column, summary);
  return summary;
}

export type Role = 'watch' | 'access' | 'variable' | 'part';

export interface Lanes {
  columns: LaneColumn[];
  filter?: Column;
}

export class LaneColumn {
  readonly #unordered: Set<number>;

  constructor(
    readonly data: Column,
    readonly role: Role,
    /** Unique in its table, and the same from one stop to the next. */
    readonly key: string,
    readonly depth: number,
    readonly previous: Column | undefined,
    readonly bases: Basis[],
  ) {
    this.#unordered = new Set(data.unordered);
  }

  /** There is none until every row has come. */
  get summary(): Summary | undefined {
    return isPartial(this.data) ? undefined : summaryOf(this.data, this.bases);
  }

  get parts(): string[] {
    return partsOf(this.data);
  }

  cell(thread: number): Cell {
    const value = this.data.values[thread] ?? null;
    const text = this.data.texts[thread] ?? '';
    const before = this.previous?.texts[thread];
    // A thread that was elsewhere had no value to compare with.
    const hadValue = this.previous?.values[thread] !== null || before?.startsWith('not yet');
    const number = numberOf(value);
    const fences = this.summary?.fences;
    return {
      value,
      text: this.data.formatted?.[thread] ?? text,
      was: value !== null && hadValue && before !== text ? (this.previous?.formatted?.[thread] ?? before) : undefined,
      isOutlier: number !== undefined && fences !== undefined && (number < fences[0] || number > fences[1]),
      isUnordered: this.#unordered.has(thread),
    };
  }
}

const ORDER = ['local', 'capture', 'parameter', 'global'];

export function lanesOf(table: Columns, previous: Columns | undefined, question: Question, bases: Basis[]): Lanes {
  const named = (among: Columns | undefined, name?: string): Column | undefined =>
    among?.columns.find((column) => column.expression === name);
  const withParts = (column: Column | undefined, role: Role, owner: string, depth: number): LaneColumn[] => {
    if (!column) return [];
    const { expression } = column;
    const key = `${owner}/${expression}`;
    const parts = Object.hasOwn(question.expanded, key) ? (question.expanded[key] ?? []) : [];
    const before = named(previous, expression);
    const changedFrom = before === column ? undefined : before;
    const known = drawn.get(column);
    const whole =
      known?.key === key && known.previous === changedFrom
        ? known
        : new LaneColumn(column, role, key, depth, changedFrom, bases);
    drawn.set(column, whole);
    const found = parts.map((part) => named(table, part)).filter((part) => !part?.error);
    return [whole, ...found.flatMap((part) => withParts(part, 'part', key, depth + 1))];
  };

  const accesses = question.accesses
    .filter((text) => !question.watches.includes(text))
    .map((text) => named(table, text));
  const declared = ORDER.flatMap((kind) => table.columns.filter((column) => column.kind === kind));
  // Arrays and pointers are wide and say little, so they come after the numbers.
  const isWide = ({ type }: Column): number => (type.includes('[') ? 2 : Number(type.includes('*')));
  const variables = declared.toSorted((first, second) => isWide(first) - isWide(second));
  const groups: [Role, (Column | undefined)[]][] = [
    ['watch', [...new Set(question.watches)].map((text) => named(table, text))],
    ['access', accesses.filter((column) => column?.type && !column.error)],
    ['variable', variables.filter((column) => named(table, column.expression) === column)],
  ];
  return {
    columns: groups.flatMap(([role, columns]) => columns.flatMap((column) => withParts(column, role, role, 0))),
    filter: named(table, question.filter),
  };
}
