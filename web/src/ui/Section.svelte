<!-- A titled part of a side pane, which folds. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { preferences } from '../lib/preferences.svelte';
  import Icon from './Icon.svelte';

  const {
    title,
    detail = '',
    tools,
    children,
  }: { title: string; detail?: string; tools?: Snippet; children: Snippet } = $props();
  const isOpen = $derived(!preferences.folded[title]);
</script>

<section aria-label={title}>
  <div class="head row">
    <h2>
      <button class="row" aria-expanded={isOpen} onclick={() => (preferences.folded[title] = isOpen)}>
        <Icon name={isOpen ? 'down' : 'right'} size={11} />{title}
      </button>
    </h2>
    <span class="detail muted clip grow">{detail}</span>
    {@render tools?.()}
  </div>
  {#if isOpen}{@render children()}{/if}
</section>

<style>
  section {
    border-bottom: 1px solid var(--border);
  }
  .head {
    height: 30px;
    padding: 0 12px 0 8px;
  }
  h2 {
    color: var(--muted);
    font-size: 10.5px;
    letter-spacing: 0.05em;
    white-space: nowrap;
  }
  button {
    gap: 4px;
    height: 24px;
    letter-spacing: inherit;
    text-transform: uppercase;
  }
  .detail {
    font-size: 11.5px;
    text-align: right;
  }
</style>
