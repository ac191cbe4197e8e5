// What the pages need to know of stops. A moment is otherwise the daemon's own string.

import type { Stop } from '../api/types';

/** The run and the block, with which a stop's moment begins. */
export function recordingOf({ moment }: Stop): string {
  return moment.split('.', 2).join('.');
}

/** The index of the innermost frame of the user's own code. */
export function userFrameOf({ stack }: Stop): number {
  return Math.max(
    0,
    stack.findIndex((frame) => frame.is_user),
  );
}
