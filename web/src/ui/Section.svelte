<!-- A titled part of the screen, which folds. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { preferences } from '../lib/preferences.svelte';
  import Icon from './Icon.svelte';

  interface Props {
    title: string;
    detail?: string;
    /** It lies across the screen, between two panes. */
    isStrip?: boolean;
    tools?: Snippet;
    children: Snippet;
  }
  const { title, detail = '', isStrip = false, tools, children }: Props = $props();
  const isOpen = $derived(!preferences.folded[title]);
</script>

<section class={{ isStrip }} aria-label={title}>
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
  .isStrip {
    flex: none;
    border-top: 1px solid var(--border);
    border-bottom: 0;
    background: var(--panel);
  }
  .isStrip .head {
    height: 26px;
  }
  .isStrip .detail {
    text-align: left;
  }
</style>
