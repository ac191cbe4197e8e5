<!-- A shared note, saved as it is typed. What is being typed is never replaced by what the daemon last said. -->
<script lang="ts">
  import { attempt } from '../lib/notices.svelte';

  const { saved, onsave }: { saved: string; onsave: (text: string) => Promise<unknown> } = $props();
  const TYPING_PAUSE_MS = 300;
  let typed = $state<string>();
  let timer: ReturnType<typeof setTimeout> | undefined;

  $effect(() => {
    if (typed === saved) typed = undefined;
  });

  // The timer outlives the page, so that leaving at once loses nothing.
  function type(text: string): void {
    typed = text;
    clearTimeout(timer);
    timer = setTimeout(() => attempt(() => onsave(text)), TYPING_PAUSE_MS);
  }
</script>

<textarea rows="2" aria-label="Note" placeholder="Add a note for the others" bind:value={() => typed ?? saved, type}
></textarea>
