<!-- A draft's files: a tab for each that is text, and the ways to add, make, rename and remove them. -->
<script lang="ts">
  import { attempt } from '../lib/notices.svelte';
  import Choice from '../ui/Choice.svelte';
  import Dialog from '../ui/Dialog.svelte';
  import FileButton from '../ui/FileButton.svelte';
  import Form from '../ui/Form.svelte';
  import Tabs from '../ui/Tabs.svelte';
  import Tool from '../ui/Tool.svelte';
  import { draft } from './draft.svelte';
  import { isKernelSource, picked, type Picked } from './files';

  const { onadd }: { onadd: (files: Picked[]) => void } = $props();
  /** The file that is being named. A new one has no old name. */
  let naming = $state<{ old?: string; path: string }>();
  const names = $derived(Object.keys(draft.files));
  const isText = (name: string): boolean => draft.files[name]?.text !== undefined;

  async function saveName(): Promise<void> {
    if (naming) draft.name(naming.path.trim(), naming.old);
    naming = undefined;
  }

  function setLanguage(extension: string): void {
    void attempt(async () => draft.name(draft.source.replace(/[^.]*$/, extension), draft.source));
  }

  function remove(name: string): void {
    const { text, base64 } = draft.files[name] ?? {};
    if (!text || base64 || confirm(`Remove ${name}? What was typed in it would be lost.`)) draft.remove(name);
  }
</script>

{#snippet remover(name: string)}
  <Tool small icon="close" label="Remove {name}" onclick={() => remove(name)} />
{/snippet}

<div class="bar">
  <Choice
    label="Language"
    options={{ cu: 'CUDA', cl: 'OpenCL' }}
    bind:value={() => (draft.form.isOpenCl ? 'cl' : 'cu'), setLanguage}
  />
  <span class="grow"></span>
  <button class="button" onclick={() => (naming = { path: '' })}>New file</button>
  <FileButton label="Add files" multiple onpick={(files) => onadd(picked(files))} />
  <FileButton label="Add a folder" isFolder onpick={(files) => onadd(picked(files))} />
</div>
<div class="bar files">
  <Tabs
    label="Files"
    tabs={names.filter(isText).map((id) => ({ id, title: id }))}
    selected={draft.shown}
    onselect={(id) => (draft.shown = id)}
  />
  <Tool
    small
    icon="edit"
    label="Rename {draft.shown}"
    onclick={() => (naming = { old: draft.shown, path: draft.shown })}
  />
  {#if draft.shown !== draft.source}
    {@render remover(draft.shown)}
    {#if isKernelSource(draft.shown)}
      <button class="link" onclick={() => draft.setSource(draft.shown)}>Compile this one</button>
    {/if}
  {/if}
  {#each names.filter((name) => !isText(name)) as name (name)}<span class="chip">
      {name}{@render remover(name)}
    </span>{/each}
</div>

{#if naming}
  <Dialog title={naming.old ? `Rename ${naming.old}` : 'New file'} onclose={() => (naming = undefined)}>
    <Form verb={naming.old ? 'Rename' : 'Make it'} onsubmit={saveName}>
      <label class="field">
        Path<input class="mono" required placeholder="inc/util.cuh" bind:value={naming.path} />
      </label>
    </Form>
  </Dialog>
{/if}

<style>
  .bar {
    flex-wrap: wrap;
    row-gap: 4px;
    height: auto;
    padding-block: 4px;
  }
  .files {
    max-height: 130px;
    padding-block: 0;
    overflow-y: auto;
  }
  .files :global([role='tablist']) {
    flex-wrap: wrap;
  }
  .files :global([role='tab']) {
    height: 31px;
  }
</style>
