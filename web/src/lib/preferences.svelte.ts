// What one browser remembers. Nothing here is part of a session or a link.

import { MediaQuery } from 'svelte/reactivity';

const KEY = 'lanewise.preferences.v1';

interface Preferences {
  theme?: 'light' | 'dark';
  sizes: Record<string, number>;
  folded: Record<string, boolean>;
}

function load(): Preferences {
  const defaults: Preferences = { sizes: {}, folded: {} };
  try {
    return { ...defaults, ...JSON.parse(localStorage.getItem(KEY) ?? '{}') };
  } catch {
    return defaults;
  }
}

export const preferences = $state(load());

const systemIsDark = new MediaQuery('prefers-color-scheme: dark');

export function theme(): 'light' | 'dark' {
  return preferences.theme ?? (systemIsDark.current ? 'dark' : 'light');
}

export function savePreferences(): void {
  localStorage.setItem(KEY, JSON.stringify(preferences));
}
