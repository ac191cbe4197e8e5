// The changes that people make to what a session shares, as plain data. Sending one twice does no more than once.

import { statusOf } from './client';
import type { SessionApi } from './session';
import type { Breakpoint, NewSnapshot, SessionChange } from './types';

export interface BreakpointEdit {
  kind: 'breakpoint';
  file: string;
  line: number;
  /** Without it, the edit is of whatever the line has. */
  id?: number;
  /** Null removes it. */
  to: { condition?: string; enabled?: boolean } | null;
}

export type Edit =
  | BreakpointEdit
  | { kind: 'watch'; expression: string; isWatched: boolean }
  | { kind: 'snapshot'; snapshot: NewSnapshot }
  | { kind: 'no-snapshot'; id: number }
  | { kind: 'note'; id: number; original: string; edited: string }
  | { kind: 'session'; change: SessionChange };

/** The part of a session that an edit changes. */
export type Part = 'info' | 'breakpoints' | 'watches' | 'snapshots';

export function partOf({ kind }: Edit): Part {
  return kind === 'session'
    ? 'info'
    : kind === 'breakpoint'
      ? 'breakpoints'
      : kind === 'watch'
        ? 'watches'
        : 'snapshots';
}

/** Edits of one subject are sent in order, and those of others need not wait. */
export function subjectOf(edit: Edit): string {
  if (edit.kind === 'breakpoint') return `breakpoint ${edit.file}:${edit.line}`;
  return edit.kind === 'note' ? `note ${edit.id}` : edit.kind;
}

/** It has any text that was typed, so that a refusal loses none. */
export function describe(edit: Edit): string {
  switch (edit.kind) {
    case 'breakpoint':
      return `The breakpoint on line ${edit.line}${edit.to?.condition ? ` if \`${edit.to.condition}\`` : ''}`;
    case 'watch':
      return `The watch \`${edit.expression}\``;
    case 'snapshot':
      return `The snapshot “${edit.snapshot.name}”${edit.snapshot.note ? `: ${edit.snapshot.note}` : ''}`;
    case 'no-snapshot':
      return 'The deletion of a snapshot';
    case 'note':
      return `The note “${edit.edited}”`;
    case 'session':
      return edit.change.name ? `The name “${edit.change.name}”` : 'Who can open the session';
  }
}

export function isOf({ file, line, id }: BreakpointEdit, breakpoint: Breakpoint): boolean {
  return id ? breakpoint.id === id : breakpoint.file === file && breakpoint.line === line;
}

async function unlessGone(removal: Promise<unknown>): Promise<void> {
  await removal.catch((error) => (statusOf(error) === 404 ? undefined : Promise.reject(error)));
}

async function sendBreakpoint(api: SessionApi, edit: BreakpointEdit): Promise<Breakpoint | undefined> {
  const { file, line, id, to } = edit;
  const known = (await api.breakpoints()).filter((breakpoint) => isOf(edit, breakpoint));
  if (!to) {
    for (const breakpoint of known) await unlessGone(api.removeBreakpoint(breakpoint.id));
    return undefined;
  }
  // A new condition never takes the place of one that its author has not seen.
  const target = known.find(({ condition }) => id || !to.condition || !condition);
  if (target) return api.changeBreakpoint(target.id, to);
  if (id && !to.condition) return undefined;
  const added = await api.addBreakpoint({ file, line, condition: to.condition });
  return to.enabled === false ? api.changeBreakpoint(added.id, { enabled: false }) : added;
}

export async function send(api: SessionApi, edit: Edit): Promise<unknown> {
  switch (edit.kind) {
    case 'breakpoint':
      return sendBreakpoint(api, edit);
    case 'watch': {
      if (edit.isWatched) return api.addWatch(edit.expression);
      const known = (await api.watches()).filter(({ expression }) => expression === edit.expression);
      return Promise.all(known.map(({ id }) => unlessGone(api.removeWatch(id))));
    }
    case 'snapshot':
      return api.addSnapshot(edit.snapshot);
    case 'no-snapshot':
      return unlessGone(api.removeSnapshot(edit.id));
    case 'note':
      return api.editNote(edit.id, { original: edit.original, edited: edit.edited });
    case 'session':
      return api.change(edit.change);
  }
}
