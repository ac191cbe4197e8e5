<!-- Moves through a long list a page at a time. A short list shows none. -->
<script lang="ts">
  import Tool from './Tool.svelte';

  let { start = $bindable(), size, total }: { start: number; size: number; total: number } = $props();
</script>

{#if total > size}
  <span class="row muted">
    <Tool small icon="left" label="Previous page" disabled={start === 0} onclick={() => (start -= size)} />
    {start}–{Math.min(total, start + size) - 1} of {total}
    <Tool small icon="right" label="Next page" disabled={start + size >= total} onclick={() => (start += size)} />
  </span>
{/if}

<style>
  span {
    flex: none;
    gap: 2px;
    font-size: 11.5px;
  }
</style>
