// The manual's links, and the paths that it and the code name.

import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/daemon';

function git(...words: string[]): string[] {
  return execFileSync('git', words, { cwd: ROOT, encoding: 'utf8' }).split('\n').filter(Boolean);
}

const PAGES = git('ls-files', '--cached', '--others', '--exclude-standard', '*.md');

function proseOf(page: string): string {
  return readFileSync(join(ROOT, page), 'utf8').replace(/^```.*?^```/gms, '');
}

/** As GitHub makes them from headings. */
function anchorsOf(page: string): string[] {
  const headings = proseOf(page).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function linksOf(page: string): { file: string; anchor?: string }[] {
  const prose = proseOf(page).replace(/`.*?`/g, '');
  const targets = prose.match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
  return targets.map((target) => {
    const [path, anchor] = target.split('#');
    return { file: path ? normalize(join(dirname(page), path)) : page, anchor };
  });
}

function isMissing(path: string): boolean {
  return !existsSync(join(ROOT, path));
}

test.each(PAGES)('%s links to files and headings that exist', (page) => {
  const broken = linksOf(page).filter(
    ({ file, anchor }) => isMissing(file) || (anchor && !anchorsOf(file).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test.each(PAGES)('%s names source files that exist', (page) => {
  const paths = proseOf(page).match(
    /(?<=`)(bench|crates|deploy|examples|python|scripts|server|tests|web)\/[\w./-]*(?=`)/g,
  );
  expect((paths ?? []).filter(isMissing)).toEqual([]);
});

test('the code names pages that exist', () => {
  const mentions = git('grep', '--only-matching', '-h', '--extended-regexp', 'docs/[a-z/-]+\\.md');
  expect(mentions.filter(isMissing)).toEqual([]);
});

test('the index leads to every page in the manual’s folders', () => {
  const listed = linksOf('docs/README.md').map(({ file }) => file);
  expect(PAGES.filter((page) => /^docs\/.+\//.test(page) && !listed.includes(page))).toEqual([]);
});
