// A lane table as rows of text, for export.

type Texts = readonly [heading: string, textOf: (thread: number) => string];

export function laneRows(word: string, states: string[], threads: number[], columns: Texts[]): string[][] {
  return [
    [word, 'state', ...columns.map(([heading]) => heading)],
    ...threads.map((thread) => [String(thread), states[thread] ?? '', ...columns.map(([, textOf]) => textOf(thread))]),
  ];
}
