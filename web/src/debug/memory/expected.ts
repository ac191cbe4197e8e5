// The files that buffers are being compared with. They outlive the tab, and a fork starts with its parent's.

import { SvelteMap } from 'svelte/reactivity';
import type { SessionInfo } from '../../api/types';

const bySession: Record<number, SvelteMap<string, File | undefined>> = {};

/** By the buffer's name. */
export function expectedIn({ id, parent }: SessionInfo): SvelteMap<string, File | undefined> {
  return (bySession[id] ??= new SvelteMap(parent ? bySession[parent] : undefined));
}
