<script lang="ts">
  import Sparkline from './Sparkline.svelte';
  import type { Summary } from './summary';

  const { summary }: { summary: Summary } = $props();
  const numbers = $derived(summary.numbers);
</script>

<span class="summary muted" title={[summary.alarm, summary.text].filter(Boolean).join(', ')}>
  {#if numbers}<Sparkline {numbers} />{/if}
  {#if summary.alarm}<b class="error">{summary.alarm}</b>{/if}
  <span class="clip">{summary.text}</span>
</span>

<style>
  .summary {
    display: flex;
    align-items: center;
    gap: 5px;
    min-width: 0;
    height: 15px;
    font: 11px/15px var(--sans);
    white-space: nowrap;
  }
  b {
    font-weight: 600;
  }
</style>
