// The ways into a chain of origins.

import type { Origin, OriginRequest } from '../../api/types';
import type { OpenSession } from '../session.svelte';

export interface OriginQuestion {
  ask: () => Promise<Origin>;
  /** Take the cursor to the answer. */
  jumps: boolean;
  /** What to call a step that made no value. */
  title?: string;
}

/** Where a value at the cursor came from, in the focused thread or another of its block. */
export function askOrigin(
  session: OpenSession,
  expression: string,
  which: Pick<OriginRequest, 'thread' | 'written_at'> = {},
): void {
  const { api, cursor } = session;
  if (!cursor.view) return;
  const { stop, frame } = cursor.view;
  session.origin = { ask: () => api.origin({ moment: stop.moment, expression, frame, ...which }), jumps: false };
}

/** The operands of the step at which a finding happened. */
export function askOperands(session: OpenSession, moment: string, title: string): void {
  session.origin = { ask: () => session.api.origin({ moment }), jumps: true, title };
}

export function askWriter(session: OpenSession, name: string, index: number, moment?: string): void {
  session.origin = { ask: () => session.api.writer({ name, index, moment }), jumps: true };
}
