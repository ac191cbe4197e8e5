<!-- A short form that shows why it failed, and keeps what was typed. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { capitalised } from '../lib/words';
  import Prose from './Prose.svelte';

  const {
    verb,
    isInline = false,
    onsubmit,
    children,
  }: { verb: string; isInline?: boolean; onsubmit: () => Promise<unknown>; children: Snippet } = $props();
  let isBusy = $state(false);
  let failure = $state('');

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    isBusy = true;
    failure = '';
    await onsubmit().catch((error: Error) => (failure = capitalised(error.message)));
    isBusy = false;
  }
</script>

<form class={['stack', { isInline }]} onsubmit={submit}>
  {@render children()}
  {#if failure}<p class="error" role="alert"><Prose text={failure} /></p>{/if}
  <button class={['button', { primary: !isInline }]} disabled={isBusy}>{verb}</button>
</form>

<style>
  button {
    align-self: flex-end;
  }
  p {
    white-space: pre-line;
  }
  .isInline {
    flex-flow: row wrap;
    align-items: flex-end;
    gap: 8px;
  }
  .isInline p {
    flex-basis: 100%;
    order: 1;
  }
</style>
