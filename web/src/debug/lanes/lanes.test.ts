import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import type { Column, Stop, Table } from '../../api/types';
import { range } from '../../lib/shape';
import { LaneColumn } from './columns';
import { expectationOf } from './expectation';
import { basesOf, summarise } from './summary';
import { spread } from './tables';
import { partsOf, sortedBy } from './values';

function column(values: unknown[], type = 'int', expression = 'x'): Column {
  return {
    expression,
    kind: 'local',
    type,
    values,
    texts: values.map((value) => String(value ?? 'not yet assigned')),
    unordered: [],
  };
}

const lanes = (of: (thread: number) => unknown): Column => column(range(0, 64).map(of));
const BASES = basesOf([64, 1, 1], false);

test.each([
  ['all equal', () => 7],
  ['all equal', (thread: number) => (thread % 2 ? null : 7)],
  ['32 + thread', (thread: number) => 32 + thread],
  ['32 + lane', (thread: number) => 32 + (thread % 32)],
  ['5 − 2·thread', (thread: number) => 5 - 2 * thread],
  ['0 to 63', (thread: number) => (thread === 40 ? 41 : thread)],
  ['16 of 64 true', (thread: number) => thread % 4 === 0],
  ['', () => null],
])('a column is summed up as "%s"', (text, of) => {
  expect(summarise(lanes(of), BASES).text).toBe(text);
});

test('a summary counts what is not finite, and claims nothing of numbers that it cannot see or hold', () => {
  expect(
    summarise(
      lanes((thread) => ['nan', 'nan', '-inf'][thread] ?? thread),
      BASES,
    ),
  ).toMatchObject({ alarm: '2 NaN, 1 inf', text: '3 to 63' });
  expect(summarise({ ...lanes(() => [1]), texts: range(0, 64).map(() => '{1, …}') }, BASES).text).toBe('begin alike');
  expect(
    summarise(
      lanes((thread) => String(2n ** 60n + BigInt(thread))),
      BASES,
    ).text,
  ).toMatch(/^≈/);
});

test('a sparkline keeps a spike, marks a NaN, and leaves a gap where there is no value', () => {
  const { sparkline } = summarise(
    lanes((thread) => (thread < 58 ? null : [0, 10, 'nan', 1, 5, 5][thread - 58])),
    BASES,
  );
  expect(sparkline).toEqual({ bars: 'M29.5 0V12M31.5 5V11', alarms: 'M30.5 0V12' });
});

test('only a rare and distant value is an outlier', () => {
  const outliers = (data: Column): number[] =>
    range(0, 64).filter((thread) => new LaneColumn(data, 'variable', 'x', 0, undefined, BASES).cell(thread).isOutlier);
  expect(outliers(lanes((thread) => (thread === 9 ? 1e6 : thread % 5)))).toEqual([9]);
  expect(outliers(lanes((thread) => (thread === 9 ? 1 : 0)))).toEqual([9]);
  expect(outliers(lanes((thread) => (thread < 10 ? 1 : 0)))).toEqual([]);
});

test('sorting puts NaN and empty cells last, and keeps long integers apart', () => {
  const mixed = column([null, 'nan', 2, '-inf', '9007199254740993', '9007199254740992']);
  expect(sortedBy(range(0, 6), mixed, false)).toEqual([3, 2, 5, 4, 1, 0]);
  expect(sortedBy(range(0, 6), mixed, true)).toEqual([4, 5, 2, 3, 1, 0]);
});

test('a glimpse puts each row at its thread, and sums nothing up', () => {
  const table = { columns: [{ ...column([30, 10]), unordered: [0] }], states: Array(4).fill('here') } as Table;
  const [glimpsed] = spread(table, [3, 1], []).columns.map(
    (data) => new LaneColumn(data, 'variable', 'x', 0, undefined, []),
  );
  expect(range(0, 4).map((thread) => glimpsed?.cell(thread).text)).toEqual(['', '10', '', '30']);
  expect([glimpsed?.cell(3).isUnordered, glimpsed?.cell(1).isUnordered, glimpsed?.summary]).toEqual([
    true,
    false,
    undefined,
  ]);
});

test('parts are expressions', () => {
  expect(partsOf(column([null, { a: 1, b: [2] }], 'Pair', '*p'))).toEqual(['(*p).a', '(*p).b']);
  expect(partsOf(column([[1]], 'int[3]'))).toEqual(['x[0]', 'x[1]', 'x[2]']);
  expect(partsOf(column(['0x10'], 'void *'))).toEqual([]);
});

test('a copied test is TOML with the values that were shown', () => {
  const stop = { file: 'a "b".cu', line: 3, hit: 2, block: [1, 0, 0], thread: 1 } as Stop;
  expect(parse(expectationOf(column([null, 'nan', 2.5]), stop) ?? '')).toEqual({
    expect: [{ file: 'a "b".cu', line: 3, hit: 2, block: [1, 0, 0], expr: 'x', lanes: { 1: 'nan', 2: 2.5 } }],
  });
});
