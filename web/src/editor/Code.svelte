<!-- One line of highlighted source. -->
<script lang="ts">
  import { tokensOf } from './language';

  const { text, isPython }: { text: string; isPython: boolean } = $props();
</script>

<code>
  {#each tokensOf(text, isPython) as token, index (index)}<span class={token.style}>{token.text}</span>{/each}
</code>

<style>
  code {
    white-space: pre;
  }
</style>
