// Opens an exported file as a new session.

import { answer, api } from '../api/client';
import { raw } from '../api/session';
import { attempt } from '../lib/notices.svelte';
import { router } from '../lib/router.svelte';

export function importSession(file: Blob): Promise<void> {
  return attempt(async () => {
    const session = await router.stayingFor(answer(api.POST('/import', raw(file))));
    if (session) router.go(`sessions/${session.id}`);
  });
}
