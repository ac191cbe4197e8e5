<!-- A token or a link, shown the one time that the daemon gives it. -->
<script lang="ts">
  import { copy } from '../lib/notices.svelte';

  const { what, text }: { what: string; text: string } = $props();
</script>

<input
  class="mono grow"
  readonly
  aria-label="{what}, shown only this once"
  value={text}
  onfocus={(event) => event.currentTarget.select()}
/>
<button type="button" class="button primary" onclick={() => copy(text, what)}>Copy</button>
