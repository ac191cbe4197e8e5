// How each state of a thread is named and drawn.

import type { ThreadState } from '../../api/types';
import type { Look } from '../../ui/looks';

export const STATES: Record<ThreadState, { text: string; look: Look }> = {
  here: { text: 'here', look: { colour: 'mark' } },
  diverged: { text: 'diverged', look: { colour: 'mark-warning', shape: 'hollow' } },
  finished: { text: 'finished', look: { colour: 'muted', shape: 'dot' } },
  faulted: { text: 'faulted', look: { colour: 'error', shape: 'cross' } },
  stopped: { text: 'stopped', look: { colour: 'mark-warning', shape: 'cross' } },
  'not-recorded': { text: 'not recorded', look: { colour: 'border-strong', shape: 'hollow' } },
};
