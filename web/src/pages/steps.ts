// A program's steps and their buffers, in words.

import type { ProgramStep } from '../api/types';

/** By address. Buffers that launches call alike, or never name, are numbered. */
export function bufferNames(steps: ProgramStep[]): Map<number, string> {
  const given = new Map<number, string | undefined>();
  for (const { address, name } of steps.flatMap(({ uses }) => uses ?? [])) {
    given.set(address, given.get(address) ?? name ?? undefined);
  }
  const counts = new Map<string, number>();
  return new Map(
    [...given].map(([address, name = 'buffer']) => {
      const count = (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      return [address, count > 1 ? `${name} #${count}` : name];
    }),
  );
}

export function stepTitle({ work, uses }: ProgramStep): string {
  if (work.kind === 'launch') return `${work.kernel}, launch ${work.launch}`;
  if (work.kind !== 'copy') return { set: 'Set', allocate: 'Allocate', free: 'Free', graph: 'Graph' }[work.kind];
  if (!uses?.some(({ read }) => read)) return 'Copy from the host';
  return uses.some(({ written }) => written) ? 'Copy' : 'Copy to the host';
}

export function usesOf(
  { work, uses }: ProgramStep,
  names: Map<number, string>,
): { text: string; isWritten: boolean }[] {
  return (uses ?? []).map(({ address, bytes, read, written }) => {
    const [start = address, end = address + bytes] = written ?? read ?? [];
    const part = end - start < bytes ? `, bytes ${start - address} to ${end - address - 1}` : '';
    const detail =
      work.kind === 'allocate' ? `, ${bytes.toLocaleString('en')} bytes` : work.kind === 'launch' ? '' : part;
    return { text: `${names.get(address)}${detail}`, isWritten: Boolean(written) };
  });
}
