<!-- Whether what a person changed has reached the daemon. -->
<script lang="ts">
  import { describe } from '../api/edits';
  import { unsaved } from '../api/unsaved.svelte';
  import { capitalised } from '../lib/words';
  import Prose from './Prose.svelte';

  const SAVED_MS = 1500;
  const isFailing = $derived(unsaved.entries.some(({ failure }) => failure));
  let isJustSaved = $state(false);

  $effect(() => {
    isJustSaved = unsaved.nSaved > 0;
    const timer = setTimeout(() => (isJustSaved = false), SAVED_MS);
    return () => clearTimeout(timer);
  });
</script>

<aside aria-label="Saving" aria-live="polite">
  {#if isFailing}
    <ul class="card stack">
      {#each unsaved.entries as { key, edit, failure, isRefused } (key)}
        <li>
          <div class="row">
            <b class={['grow', isRefused ? 'error' : 'warning']}>
              {isRefused ? 'Not saved' : 'Not saved yet. Trying again…'}
            </b>
            <button class="link" onclick={() => unsaved.discard(key)}>Discard</button>
          </div>
          <p><Prose text={describe(edit)} /></p>
          {#if failure}<p class="muted"><Prose text={capitalised(failure)} /></p>{/if}
        </li>
      {/each}
    </ul>
  {:else if unsaved.entries.length}
    <span class="chip">Saving…</span>
  {:else if isJustSaved}
    <span class="chip good">Saved</span>
  {/if}
</aside>

<style>
  aside {
    position: fixed;
    right: 12px;
    bottom: 12px;
    z-index: 19;
    pointer-events: none;
  }
  ul {
    width: 320px;
    max-height: 40vh;
    padding: 10px 12px;
    box-shadow: var(--shadow);
    overflow-y: auto;
    pointer-events: auto;
  }
  p {
    white-space: pre-line;
    overflow-wrap: anywhere;
  }
</style>
