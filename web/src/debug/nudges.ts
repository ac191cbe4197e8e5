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

  /** Where a walk among threads began, and the stops that it has led to. */
  #walk?: { start: string; moments: Set<string> };

  constructor(private readonly session: OpenSession) {
    this.#steps = new Remembered(session.api.step);
    this.#focuses = new Remembered(session.api.focus);
  }

  from({ moment, thread, hit, hits, is_cut }: Stop, nudge: Nudge): Promise<Stop> {
    const { cursor, nThreads } = this.session;
    if (typeof nudge === 'string') {
      const frame = nudge.endsWith('out') ? cursor.view?.frame : undefined;
      return this.#steps.ask({ moment, action: nudge, toolchain: cursor.entersToolchain, frame });
    }
    if (nudge.across === 'hit')
      return this.#focuses.ask({ moment, hit: clamp(hit + nudge.by, 1, is_cut ? Infinity : hits) });
    return this.#toThread(moment, (thread + nudge.by + nThreads) % nThreads);
  }

  /** Each thread is seen from where the walk began, so that passing one which lacks that arrival does not lose it. */
  async #toThread(moment: string, thread: number): Promise<Stop> {
    if (!this.#walk?.moments.has(moment)) this.#walk = { start: moment, moments: new Set([moment]) };
    const { start, moments } = this.#walk;
    const stop = await this.#focuses.ask({ moment: start, thread });
    moments.add(stop.moment);
    return stop;
  }
}
