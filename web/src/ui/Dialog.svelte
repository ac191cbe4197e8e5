<!-- A modal dialog, open for as long as it is mounted. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import Tool from './Tool.svelte';

  const {
    title,
    width = 440,
    onclose,
    children,
  }: { title: string; width?: number; onclose: () => void; children: Snippet } = $props();
  let dialog: HTMLDialogElement;
  /** Then a stray click beside it must not close it. */
  let wasTypedIn = false;

  $effect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.showModal();
    return () => opener?.focus();
  });
</script>

<dialog
  bind:this={dialog}
  aria-label={title}
  style:width="{width}px"
  {onclose}
  oninput={() => (wasTypedIn = true)}
  onmousedown={(event) => event.target === dialog && !wasTypedIn && onclose()}
>
  <div class="stack">
    <h2>{title}</h2>
    {@render children()}
    <span><Tool icon="close" label="Close" onclick={onclose} /></span>
  </div>
</dialog>

<style>
  dialog {
    padding: 0;
    border: 1px solid var(--border-strong);
    border-radius: 10px;
    background: var(--surface);
    color: inherit;
    box-shadow: var(--shadow);
    white-space: normal;
  }
  dialog::backdrop {
    background: #0a0d1466;
  }
  div {
    gap: 14px;
    padding: 16px 20px 20px;
  }
  h2 {
    padding-right: 24px;
    font-size: 14px;
  }
  span {
    position: absolute;
    top: 13px;
    right: 12px;
  }
</style>
