<!-- A column's summary across the lanes. -->
<script lang="ts">
  import { SPARK } from './sparkline';
  import type { Summary } from './summary';

  const { summary: given }: { summary?: Summary } = $props();
  /** While the next is awaited, the last stays unseen, which is cheaper than taking it down. */
  let last: Summary = { text: '', alarm: '' };
  const summary = $derived((last = given ?? last));
</script>

<span class="summary muted" aria-hidden={!given} title={[summary.alarm, summary.text].filter(Boolean).join(', ')}>
  {#if summary.sparkline}
    <svg width={SPARK.width} height={SPARK.height} aria-hidden="true">
      <path d={summary.sparkline.bars} stroke="var(--accent)" />
      <path d={summary.sparkline.alarms} stroke="var(--error)" />
    </svg>
  {/if}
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
  /* Opacity would make a layer of each, and slow every step. */
  [aria-hidden='true'].summary {
    visibility: hidden;
  }
  svg {
    flex: none;
  }
  b {
    font-weight: 600;
  }
</style>
