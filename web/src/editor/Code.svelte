<!-- One line of highlighted source. -->
<script lang="ts">
  import { tokensOf } from './language';

  const { text }: { text: string } = $props();
</script>

<code>
  {#each tokensOf(text) as token, index (index)}<span class={token.style}>{token.text}</span>{/each}
</code>

<style>
  code {
    white-space: pre;
  }
</style>
