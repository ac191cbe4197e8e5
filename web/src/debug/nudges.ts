// The short moves that keys make. A moment names its recording, and a recording never changes, so where a nudge leads
// can be asked ahead of need and remembered. `continue` is none, since its answer depends on the breakpoints.

import type { FocusRequest, StepAction, StepRequest, Stop } from '../api/types';
import { Remembered } from '../lib/remembered';
import { clamp } from '../lib/shape';
import type { OpenSession } from './session.svelte';

/** A step, or a move among the block's threads or the line's passes. */
export type Nudge = StepAction | { across: 'thread' | 'hit'; by: number };

/** What people most often do next, whatever they did last. */
export const LIKELY: Nudge[] = ['over', 'into', 'back-over', { across: 'hit', by: 1 }];

export class Nudges {
  readonly #steps: Remembered<StepRequest, Stop>;
  readonly #focuses: Remembered<FocusRequest, Stop>;

  constructor(private readonly session: OpenSession) {
    this.#steps = new Remembered(session.api.step);
    this.#focuses = new Remembered(session.api.focus);
  }

  from({ moment, thread, hit, hits }: Stop, nudge: Nudge): Promise<Stop> {
    const { cursor, nThreads } = this.session;
    if (typeof nudge === 'string') return this.#steps.ask({ moment, action: nudge, toolchain: cursor.entersToolchain });
    return this.#focuses.ask(
      nudge.across === 'thread'
        ? { moment, thread: (thread + nudge.by + nThreads) % nThreads }
        : { moment, hit: clamp(hit + nudge.by, 1, hits) },
    );
  }
}
