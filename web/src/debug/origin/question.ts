// The ways into a chain of origins.

import type { ChainLink, Origin, OriginRequest } from '../../api/types';
import { isNonFinite } from '../lanes/values';
import type { OpenSession } from '../session.svelte';

export interface OriginQuestion {
  /** Gives one link, or a whole chain. */
  ask: () => Promise<Origin | ChainLink[]>;
  /** Take the cursor to the answer. */
  jumps: boolean;
  /** The session that is asked, if that is not the open one. */
  session?: number;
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

/** A NaN or an infinity is followed all the way, since nobody wants only its last store. */
export function askWriter(session: OpenSession, name: string, index: number, moment?: string): void {
  const ask: OriginQuestion['ask'] = async () => {
    const origin = await session.api.writer({ name, index, moment });
    return origin.step && isNonFinite(origin.value) ? session.api.follow({ moment: origin.step }) : origin;
  };
  session.origin = { ask, jumps: true };
}

/** Where an element's difference from another session began. */
export function askMismatch(session: OpenSession, name: string, index: number, against: number): void {
  session.origin = { ask: () => session.api.follow({ name, index, against }), jumps: true };
}
