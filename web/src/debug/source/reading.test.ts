import { expect, test } from 'vitest';
import { accessesIn, assignmentsAbove, expressionAt } from './reading';

test.each([
  ['out[i] = tile[y][x] + in[map[i]];', ['out[i]', 'tile[y][x]', 'in[map[i]]', 'map[i]']],
  ['return p->taps[k]; // not[this]', ['p->taps[k]']],
  ['__shared__ float a[8], b[8];', []],
  ['float window[3] = {in[0]};', ['in[0]']],
  ['out[n++] = f("a[0]");', []],
  ['sum += row[', []],
])('the elements that `%s` names', (line, accesses) => {
  expect(accessesIn(line)).toEqual(accesses);
});

test.each([
  ['a = items[i].mass * 2;', 'mass', 'items[i].mass'],
  ['a = items[i].mass * 2;', 'items', 'items[i]'],
  ['a = f(x).mass;', 'mass', undefined],
  ['a = sqrtf(x);', 'sqrtf', undefined],
  ['a = 1; // sum', 'sum', undefined],
])('in `%s`, pointing at %s asks for %s', (line, word, expression) => {
  const found = expressionAt(line, line.indexOf(word) + 1);
  expect(found && line.slice(found.from, found.to)).toBe(expression);
});

test('a value is never put beside another variable of the same name', () => {
  const lines = [
    'void f() {',
    '  int j = 1;',
    '}',
    'void g(int j) {',
    '  int i = 0;',
    '  for (int i = 0; i < 2; i++) {',
    '    i += 1;',
    '  }',
    '  use(i, j);',
    '}',
  ];
  expect([...assignmentsAbove(lines, 9, ['i', 'j'])]).toEqual([['i', 5]]);
  expect([...assignmentsAbove(lines, 7, ['i'])]).toEqual([['i', 6]]);
});
