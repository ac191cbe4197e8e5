<!-- Drop files, paste a kernel or pick an example; then fill in its launch. -->
<script lang="ts">
  import { tick } from 'svelte';
  import { diagnosticsOf } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import { draft } from '../create/draft.svelte';
  import Examples from '../create/Examples.svelte';
  import FileBar from '../create/FileBar.svelte';
  import { dropped, isCode, type Picked } from '../create/files';
  import { importSession } from '../create/import';
  import LaunchForm from '../create/LaunchForm.svelte';
  import { Uploads } from '../create/uploads';
  import CompileProblem from '../editor/CompileProblem.svelte';
  import Editor from '../editor/Editor.svelte';
  import { router } from '../lib/router.svelte';
  import Activity from '../ui/Activity.svelte';
  import Empty from '../ui/Empty.svelte';

  const connection = new Connection(undefined);
  const uploads = new Uploads();
  let form: HTMLFormElement;
  let editor = $state<Editor>();
  let isRunning = $state(false);
  let isDragging = $state(false);
  const shown = $derived(draft.files[draft.shown]);

  async function add(files: Picked[]): Promise<void> {
    const exported = files.find(({ path }) => /^[^/]*\.lanewise$/.test(path));
    await (exported ? importSession(exported.file) : draft.add(files));
  }

  async function editAt(file: string, line: number): Promise<void> {
    if (!(file in draft.files)) return;
    draft.shown = file;
    await tick();
    editor?.typeAt(line);
  }

  function ondrop(event: DragEvent): void {
    isDragging = false;
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    void uploads.follow(dropped(event.dataTransfer).then(add));
  }

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    if (isRunning || draft.isBlank) return;
    isRunning = true;
    const id = await router.stayingFor(uploads.before(() => draft.submit()));
    isRunning = false;
    if (id) router.go(`sessions/${id}`);
  }
</script>

<svelte:window
  ondropcapture={ondrop}
  ondragover={(event) => (isDragging = event.dataTransfer?.types.includes('Files') ?? false) && event.preventDefault()}
  ondragleave={() => (isDragging = false)}
  onkeydown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && form.requestSubmit()}
/>

<div class="columns">
  <Examples />

  <section class={['fill source', { isDragging }]} aria-label="Source">
    <FileBar onadd={(files) => uploads.follow(add(files))} />
    {#key draft.shown}
      <Editor
        label="Source of {draft.shown}"
        text={shown?.text ?? ''}
        isEditable={shown?.text !== undefined}
        bind:this={editor}
        diagnostics={diagnosticsOf(draft.form.problem, draft.shown)}
        onchange={(text) => draft.write(draft.shown, text)}
      />
    {/key}
    {#if draft.isBlank && draft.shown === draft.source}
      <div class="invitation">
        <Empty title="Paste a kernel, or drop files or a folder here">
          A .cu or .cl source with its headers, a launch file, .npy or raw inputs, or an exported session. Host code can
          stay in.
        </Empty>
      </div>
    {/if}
    {#if draft.form.problem}<CompileProblem onpick={editAt} error={draft.form.problem} />{/if}
  </section>

  <form bind:this={form} aria-label="Launch" {onsubmit}>
    <div class="bar"><h2>Launch</h2></div>
    <div class="scroll stack">
      <LaunchForm draft={draft.form} dataFiles={Object.keys(draft.files).filter((name) => !isCode(name))} />
    </div>
    <div class="row foot">
      <div class="grow"><Activity {connection} /></div>
      <button class="button primary" title="Ctrl+Enter" disabled={isRunning || draft.isBlank}>Run and debug</button>
    </div>
  </form>
</div>

<style>
  .columns {
    display: grid;
    flex: 1;
    grid-template: minmax(0, 1fr) / clamp(130px, 25vw - 90px, 250px) minmax(0, 1fr) clamp(330px, 32%, 500px);
    min-height: 0;
  }
  .source {
    position: relative;
  }
  .isDragging {
    outline: 2px dashed var(--accent);
    outline-offset: -6px;
  }
  .invitation {
    position: absolute;
    inset: 120px 40px 40px;
    display: flex;
    border: 1px dashed var(--border-strong);
    border-radius: 10px;
    pointer-events: none;
  }
  form {
    display: flex;
    flex-direction: column;
    border-left: 1px solid var(--border);
    background: var(--panel);
  }
  .stack {
    padding: 12px;
  }
  .stack > :global(*) {
    flex-shrink: 0;
  }
  .foot {
    padding: 10px 12px;
    border-top: 1px solid var(--border);
  }
  .foot .button {
    height: 30px;
    padding: 0 16px;
  }
</style>
