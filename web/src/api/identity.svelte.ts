// Who is at this browser, as far as the page knows.

import type { Person } from './types';

export const identity = $state<{ person?: Person | null; isKnown: boolean; doubts: number }>({
  isKnown: false,
  doubts: 0,
});

/** Has the daemon asked again, as after a refusal. */
export function doubtIdentity(): void {
  if (identity.isKnown) identity.doubts += 1;
}

export function isMember(): boolean {
  return identity.person?.role === 'member' || identity.person?.role === 'administrator';
}
