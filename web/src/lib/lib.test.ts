import { expect, test } from 'vitest';
import { lineOf, scalarOf, wordsOf } from '../create/typed';
import { toCsv } from './csv';
import { Newest } from './newest';
import { coordinates, linear, range, runsOf, subscripts } from './shape';

test('CSV keeps numbers as numbers, and everything else as text', () => {
  const row = ['-1.5e-3', '=SUM(A1)', '-inf', '@x', ' +1', '{1, "a"}', '9007199254740993', 'é'];
  expect(toCsv([row])).toBe(`-1.5e-3,'=SUM(A1),'-inf,'@x,' +1,"{1, ""a""}",'9007199254740993,é\r\n`);
});

test('indices and coordinates agree', () => {
  expect(coordinates(23, [4, 3, 2])).toEqual([3, 2, 1]);
  expect(range(0, 24).map((index) => linear(coordinates(index, [4, 3, 2]), [4, 3, 2]))).toEqual(range(0, 24));
  expect(subscripts(23, [2, 3, 4])).toBe('[1][2][3]');
  expect(runsOf([0, 1, 2, 3, 8, 10, 11])).toBe('0–3, 8, 10–11');
});

test('a typed value becomes a number only where JSON holds it exactly', () => {
  expect(['1e3', ' -2 ', 'true', 'nan', '0x10', '9007199254740993', ''].map(scalarOf)).toEqual([
    1000,
    -2,
    true,
    'nan',
    '0x10',
    '9007199254740993',
    undefined,
  ]);
});

test('options are parted as in a shell, and are written back so that they read the same', () => {
  const words = ['-DSCALE=(1 + 2)', '-DNAME="a b"', '-Imy folder', '-Isrc\\inc'];
  expect(wordsOf(`-DSCALE="(1 + 2)"  '-DNAME="a b"' -Imy\\ folder -Isrc\\inc`)).toEqual(words);
  expect(wordsOf(lineOf(words))).toEqual(words);
});

test('whoever waits for an overtaken request goes on only when the newest has been answered', async () => {
  const newest = new Newest();
  const answers: ((answer: number) => void)[] = [];
  const taken: number[] = [];
  const ask = (): Promise<void> =>
    newest.follow(new Promise<number>((answer) => answers.push(answer)), (value) => taken.push(value));
  const seenByFirst = ask().then(() => [...taken]);
  for (const overtaken of [0, 1]) {
    void ask();
    answers[overtaken]?.(overtaken);
    await new Promise((resume) => setTimeout(resume));
  }
  answers[2]?.(2);
  expect(await seenByFirst).toEqual([2]);
});
