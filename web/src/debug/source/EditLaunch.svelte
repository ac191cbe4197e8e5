<!-- The launch that an edit will run with, in the form that makes a new session. -->
<script lang="ts">
  import { contentOf, readFile } from '../../create/files';
  import LaunchForm from '../../create/LaunchForm.svelte';
  import { Uploads } from '../../create/uploads';
  import { router } from '../../lib/router.svelte';
  import FileButton from '../../ui/FileButton.svelte';
  import { useSession } from '../session.svelte';
  import type { Edit } from './edit.svelte';

  const { edit }: { edit: Edit } = $props();
  const { info } = useSession();
  const uploads = new Uploads();
  let form: HTMLFormElement;

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const fork = await router.stayingFor(uploads.before(() => edit.run()));
    if (fork) router.go(`sessions/${fork}?tab=compare`);
  }

  async function addData(files: File[]): Promise<void> {
    for (const file of files) edit.dataFiles = { ...edit.dataFiles, [file.name]: contentOf(await readFile(file)) };
  }

  function writeLaunch(): void {
    const { kernel, options, grid, block, shared_bytes, dimensions } = info;
    const global = grid.map((groups, axis) => groups * (block[axis] ?? 1)).slice(0, dimensions);
    const shape =
      info.language === 'opencl' ? { global, local: block.slice(0, dimensions) } : { grid, block, shared_bytes };
    edit.writeLaunch(info, { source: info.files[0]?.name, kernel, options, ...shape });
  }
</script>

<svelte:window
  onkeydown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && form.requestSubmit()}
/>

<form id="edit-launch" class="stack" aria-label="Launch" bind:this={form} {onsubmit}>
  <div class="row">
    <h2 class="grow">Launch</h2>
    {#if edit.launch}<FileButton label="Add data" multiple onpick={(files) => uploads.follow(addData(files))} />{/if}
  </div>
  {#if edit.launch}
    <LaunchForm draft={edit.launch} dataFiles={[...new Set([...info.data_files, ...Object.keys(edit.dataFiles)])]} />
  {:else}
    <p class="muted">It was captured from a program, and runs again with the same arguments and memory.</p>
    {#if info.language !== 'amp'}
      <button type="button" class="button" onclick={writeLaunch}>Write another in its place</button>
    {/if}
  {/if}
</form>

<style>
  form {
    padding: 6px 12px 12px;
  }
</style>
