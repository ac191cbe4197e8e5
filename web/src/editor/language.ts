// Highlighting for CUDA C++, OpenCL C and C++ AMP, which differ from C++ only in their words, and for Python.

import { StreamLanguage, type StreamParser } from '@codemirror/language';
import { cpp } from '@codemirror/legacy-modes/mode/clike';
import { python } from '@codemirror/legacy-modes/mode/python';
import { highlightCode, tagHighlighter, tags } from '@lezer/highlight';

const WORDS: [RegExp, string][] = [
  [
    /^(__(global|device|host|shared|constant|managed|restrict|forceinline|noinline|launch_bounds)__|__(kernel|global|local|constant|private)|kernel|global|local|constant|restrict|tile_static)$/,
    'keyword',
  ],
  [/^((u?(char|short|int|long)|float|double|half)(2|3|4|8|16)?|dim3|__half2?|__nv_bfloat162?)$/, 'type'],
  [
    /^(threadIdx|blockIdx|blockDim|gridDim|warpSize|barrier|get_(global|local|group|num)_\w+|atomic\w+|__\w+)$/,
    'builtin',
  ],
];

const parser: StreamParser<unknown> = {
  ...cpp,
  token(stream, state) {
    const style = cpp.token(stream, state);
    return WORDS.find(([pattern]) => pattern.test(stream.current()))?.[1] ?? style;
  },
};

const LANGUAGES = { cpp: StreamLanguage.define(parser), python: StreamLanguage.define(python) };

export function languageOf(isPython: boolean): StreamLanguage<unknown> {
  return isPython ? LANGUAGES.python : LANGUAGES.cpp;
}

export const highlighter = tagHighlighter([
  { tag: [tags.keyword, tags.meta], class: 'tok-keyword' },
  { tag: tags.typeName, class: 'tok-typeName' },
  { tag: [tags.number, tags.atom, tags.bool], class: 'tok-number' },
  { tag: tags.string, class: 'tok-string' },
  { tag: tags.standard(tags.variableName), class: 'tok-builtin' },
  { tag: tags.comment, class: 'tok-comment' },
]);

export function tokensOf(line: string, isPython: boolean): { text: string; style: string }[] {
  const tokens: { text: string; style: string }[] = [];
  highlightCode(
    line,
    languageOf(isPython).parser.parse(line),
    highlighter,
    (text, style) => tokens.push({ text, style }),
    () => {},
  );
  return tokens;
}
