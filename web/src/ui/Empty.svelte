<!-- What a pane says when it has nothing to show. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import Prose from './Prose.svelte';

  const { title, isError = false, children }: { title: string; isError?: boolean; children?: Snippet } = $props();
</script>

<div class="empty" role={isError ? 'alert' : undefined}>
  <strong class={{ error: isError }}><Prose text={title} /></strong>
  <div class="muted">{@render children?.()}</div>
</div>

<style>
  .empty {
    display: flex;
    flex: 1;
    flex-direction: column;
    align-items: center;
    justify-content: center;
    gap: 4px;
    padding: 16px;
    text-align: center;
    overflow-wrap: anywhere;
  }
  .empty > * {
    max-width: 520px;
  }
  strong {
    font-weight: 600;
    white-space: pre-line;
  }
</style>
