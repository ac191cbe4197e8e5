<!-- A row of tabs, which the arrow keys move along. -->
<script lang="ts">
  import { arrowOf } from '../lib/canvas';

  interface Props {
    label: string;
    tabs: { id: string; title: string; count?: number }[];
    selected: string;
    onselect: (id: string) => void;
  }
  const { label, tabs, selected, onselect }: Props = $props();

  function move(event: KeyboardEvent & { currentTarget: HTMLElement }, from: number): void {
    const [by] = arrowOf(event) ?? [0];
    const next = event.currentTarget.parentElement?.children[(from + by + tabs.length) % tabs.length];
    if (!by || !(next instanceof HTMLElement)) return;
    next.focus();
    next.click();
  }
</script>

<div role="tablist" aria-label={label}>
  {#each tabs as { id, title, count }, index (id)}
    <button
      type="button"
      role="tab"
      aria-selected={id === selected}
      tabindex={id === selected ? 0 : -1}
      onclick={() => onselect(id)}
      onkeydown={(event) => move(event, index)}
    >
      {title}{#if count}<span class="chip">{count}</span>{/if}
    </button>
  {/each}
</div>

<style>
  div {
    display: flex;
    align-self: stretch;
    min-width: 0;
    margin-left: -10px;
    overflow-x: auto;
    scrollbar-width: none;
  }
  button {
    display: flex;
    align-items: center;
    gap: 5px;
    padding: 0 10px;
    color: var(--muted);
    font-weight: 500;
  }
  button:hover,
  button[aria-selected='true'] {
    color: var(--text);
  }
  button[aria-selected='true'] {
    box-shadow: inset 0 -2px var(--accent);
  }
  .chip {
    height: 16px;
    padding: 0 5px;
  }
</style>
