<!-- A tab's own controls, which sit at the end of the row of tabs. -->
<script lang="ts">
  import type { Snippet } from 'svelte';

  const { children }: { children: Snippet } = $props();
</script>

<div class="row">{@render children()}</div>

<style>
  div {
    grid-area: tools;
    justify-content: flex-end;
    gap: 6px;
    min-height: 35px;
    padding-right: 8px;
    border-bottom: 1px solid var(--border);
    white-space: nowrap;
  }
</style>
