// The daemon's tables, made ready to draw. Row `n` of a column is always thread `n`'s.

import type { Column, Table } from '../../api/types';
import { isSameList } from '../../lib/steady';

const partial = new WeakSet<Column>();

/** Whether it has holes for the threads that have not been asked for yet. */
export function isPartial(column: Column): boolean {
  return partial.has(column);
}

function namesake(columns: Column[], column: Column): Column | undefined {
  return columns.find(({ expression, kind }) => expression === column.expression && kind === column.kind);
}

/** A table of only `threads`, with each row moved to its place. `known` are whole columns of the same arrival. */
export function spread(table: Table, threads: number[], known: Column[]): Table {
  const placed = <T>(cells: T[]): T[] => {
    const all = new Array<T>(table.states.length);
    threads.forEach((thread, row) => (all[thread] = cells[row] as T));
    return all;
  };
  const withHoles = (column: Column): Column => {
    const values = placed(column.values);
    const texts = placed(column.texts);
    const formatted = column.formatted && placed(column.formatted);
    const widened = {
      ...column,
      values,
      texts,
      formatted,
      unordered: column.unordered.map((row) => threads[row] ?? -1),
    };
    partial.add(widened);
    return widened;
  };
  return { ...table, columns: table.columns.map((column) => namesake(known, column) ?? withHoles(column)) };
}

/** The new table, with the old one's own objects wherever they are equal, so that only what changed is drawn again. */
export function sharingWith(old: Table | undefined, table: Table): Table {
  if (!old) return table;
  const shared = (column: Column): Column => {
    const known = namesake(old.columns, column);
    if (known === column) return column;
    const isEqual =
      known?.type === column.type &&
      !isPartial(known) &&
      known.error === column.error &&
      isSameList(known.texts, column.texts) &&
      isSameList(known.formatted ?? [], column.formatted ?? []) &&
      isSameList(known.values, column.values) &&
      isSameList(known.unordered, column.unordered);
    return isEqual ? known : column;
  };
  return {
    ...table,
    columns: table.columns.map(shared),
    states: isSameList(old.states, table.states) ? old.states : table.states,
    lines: isSameList(old.lines, table.lines) ? old.lines : table.lines,
  };
}
