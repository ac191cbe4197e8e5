<!-- The head of an expression's column: its name, and its summary across the lanes. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { Summary } from './summary';
  import SummaryText from './SummaryText.svelte';

  const {
    summary,
    isOneLine = false,
    children,
  }: { summary?: Summary; isOneLine?: boolean; children: Snippet } = $props();
</script>

<span class={['label', { isOneLine }]}>
  <span class="row">{@render children()}</span>
  <SummaryText {summary} />
</span>

<style>
  .label {
    display: flex;
    flex: 1;
    flex-direction: column;
    align-items: flex-end;
    min-width: 0;
    padding: 0 8px;
  }
  .label > :global(*) {
    max-width: 100%;
  }
  .row {
    gap: 2px;
  }
  .isOneLine {
    flex-direction: row;
    align-items: center;
    justify-content: space-between;
    gap: 8px;
    padding-left: 12px;
  }
</style>
