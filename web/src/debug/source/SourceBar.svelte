<!-- The program's files, and the way into and out of an edit. -->
<script lang="ts">
  import { baseName } from '../../lib/words';
  import Icon from '../../ui/Icon.svelte';
  import Tabs from '../../ui/Tabs.svelte';
  import { useSession } from '../session.svelte';
  import type { Edit } from './edit.svelte';

  let { name = $bindable(), edit, onedit }: { name: string; edit: Edit; onedit: () => void } = $props();
  const session = useSession();
  const { files } = session.info;
  const headers = files.filter((file) => !file.is_user);
  const tabs = $derived(
    files
      .filter((file) => file.is_user || file.name === name)
      .map((file) => ({ id: file.name, title: baseName(file.name) + (file.name in edit.files ? ' •' : '') })),
  );

  function discard(): void {
    if (!edit.isChanged || confirm('Discard your edit? It has not been run.')) edit.close();
  }
</script>

<div class="bar">
  <Tabs label="Files" {tabs} selected={name} onselect={(id) => (name = id)} />
  <span class="grow"></span>
  {#if edit.isOpen}
    <button class="tool" onclick={discard}>{edit.isChanged ? 'Discard' : 'Stop editing'}</button>
    <button class="button primary" form="edit-launch" disabled={edit.isRunning}>
      Run as a fork <span class="keys">Ctrl+Enter</span>
    </button>
  {:else}
    {#if headers.length}
      <select
        aria-label="Open a toolchain header"
        onchange={({ currentTarget }) => ([name, currentTarget.value] = [currentTarget.value, ''])}
      >
        <option value="" hidden>Headers</option>
        {#each headers as header (header.name)}<option value={header.name}>{baseName(header.name)}</option>{/each}
      </select>
    {/if}
    {#if session.info.can_edit && !session.isPython && !headers.some((header) => header.name === name)}
      <button class="tool" aria-keyshortcuts="e" title="Edit and run again (E)" onclick={onedit}>
        <Icon name="edit" size={13} />Edit
      </button>
    {/if}
  {/if}
</div>

<style>
  .bar {
    height: 31px;
  }
  .button,
  .tool,
  select {
    height: 24px;
  }
  select {
    width: 80px;
    border-color: transparent;
    color: var(--muted);
  }
  .keys {
    font-size: 11px;
    font-weight: 400;
  }
</style>
